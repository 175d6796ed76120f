/* A shard's way through a quick lane. */
#include "daemon/worker/cuda_device.h"
#include "kernels/graph/cost.h"

static bool can_stage(const struct span *first, const struct span *end)
{
    int64_t bytes = 0;
    for (const struct span *span = first; span < end; span++) {
        if (span->memory->is_on_gpu && !imports_reach(span))
            return false;
        bytes += staged_bytes(span);
    }
    return bytes <= STAGING_BYTES;
}

bool cuda_fits_quick_lane(struct task *task)
{
    const struct subgraph *subgraph = &task->subgraph;
    struct range ranges[MOST_STAGES];
    if (!can_stage(task->spans, task_outputs(task)) || !can_stage(task_outputs(task), task_spans_end(task)))
        return false;
    for (int i = subgraph->given_count; i < subgraph->count; i++)
        if (!cuda_fft_fits_quick_lane(subgraph->stages[subgraph->members[i]].fft_size))
            return false;
    task_ranges(task, ranges);
    return cost_of_ranges(subgraph, ranges).array_bytes * task->shard.records <= QUICK_ARRAY_BYTES;
}

/* The one kernel that unpacks an input reads it about once, and so does that over the link. Any other span
 * may be read many times, and is first brought to the device. */
static void locate_given(struct device *device, struct task *task, const struct flight *flight)
{
    const struct loaded_plan *plan = task->plan_state;
    int64_t offset = 0;
    for (const struct span *span = task->spans; span < task_outputs(task); span++) {
        if (span->memory->is_on_gpu) {
            task_locate(task, span, imports_reach(span));
            continue;
        }
        char *staged = device->staging[task->slot].in + offset;
        char *on_device = (char *)device->quick_in[flight->lane] + offset;
        bool is_read_once =
            span->order.stage < task->image->graph.input_count && plan->is_read_once[span->order.stage];
        void *in_place = is_read_once ? pinning_reach(span) : NULL;
        if (!in_place)
            span_read(span, staged);
        if (!is_read_once)
            cuda_copy(on_device, staged, span_bytes(span), device->lanes[flight->lane].stream);
        task_locate(task, span, in_place ? in_place : is_read_once ? staged : on_device);
        offset += staged_bytes(span);
    }
}

cudaError_t cuda_start_quick(struct device *device, struct task *task, struct flight *flight)
{
    struct cuda_lane *lane = &device->lanes[flight->lane];
    struct staging *staging = &device->staging[task->slot];
    char *staged = staging->out;
    locate_given(device, task, flight);
    for (const struct span *span = task_outputs(task); span < task_spans_end(task); span++) {
        void *in_place = span->memory->is_on_gpu ? imports_reach(span) : pinning_reach(span);
        flight->staged[span - task->spans] = in_place ? NULL : staged;
        task_locate(task, span, in_place ? in_place : staged);
        staged += staged_bytes(span);
    }
    staging->tally = (struct tally){0};
    cudaError_t status = cuda_run_task(device, flight->lane, task, &staging->tally);
    return THEN(status, cudaEventRecord(flight->done, lane->stream));
}
