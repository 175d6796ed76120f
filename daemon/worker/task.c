#include "daemon/worker/task.h"

#include <stdlib.h>

#include "base/clock.h"
#include "kernels/stages/reduce.h"

#define COUNTED_BYTES (256 * KIB) /* at a time; whole samples of any format of floats */

void span_find(struct span *span, struct memory *memory)
{
    const struct worker_span *order = &span->order;
    assert(order->ring_offset >= 0 && order->start >= 0 && order->bytes >= 0);
    assert(order->start < order->ring_bytes && order->bytes <= order->ring_bytes);
    assert(order->bytes == 0 || order->ring_bytes <= memory->bytes - order->ring_offset);
    span->memory = memory;
    span->offsets[0] = order->ring_offset + order->start;
    span->offsets[1] = order->ring_offset;
    span->bytes[0] = min64(order->bytes, order->ring_bytes - order->start);
    span->bytes[1] = order->bytes - span->bytes[0];
}

void span_read(const struct span *span, void *to)
{
    for (int run = 0; run < 2; run++)
        to = mempcpy(to, span->memory->data + span->offsets[run], (size_t)span->bytes[run]);
}

void span_write(const struct span *span, const void *from)
{
    for (int run = 0; run < 2; run++)
        memcpy(span->memory->data + span->offsets[run], (const char *)from + run * span->bytes[0],
               (size_t)span->bytes[run]);
}

void task_prepare(struct task *task)
{
    struct graph graph = plan_image_graph(task->image);
    bool is_given[MOST_STAGES] = {false};
    memcpy(task->lengths, task->shard.lengths, (size_t)graph.input_count * sizeof *task->lengths);
    graph_lengths(&graph, task->lengths);
    subgraph_init(&task->subgraph, graph.stages, task->lengths);
    for (struct span *span = task->spans; span < task_spans_end(task); span++) {
        int stage = (int)span->order.stage;
        assert(stage >= 0 && stage < graph.count);
        struct item item = graph.stages[stage].out;
        assert(span_bytes(span) == task->shard.records * range_count(span->order.range) * item_bytes(item));
        span->format = item.format;
        task->arrays[stage] = (struct array){.range = span->order.range, .item = item};
        if (span < task_outputs(task))
            is_given[stage] = true;
        else
            subgraph_add_output(&task->subgraph, stage);
    }
    subgraph_find_members(&task->subgraph, is_given);
}

struct shard_call task_call(struct task *task)
{
    return (struct shard_call){.subgraph = &task->subgraph,
                               .arrays = task->arrays,
                               .tables = plan_image_tables(task->image),
                               .records = task->shard.records,
                               .tally = &task->tally,
                               .ffts = task->ffts};
}

void task_ranges(struct task *task, struct range *ranges)
{
    for (const struct span *span = task->spans; span < task_outputs(task); span++)
        ranges[span->order.stage] = (struct range){0, 0};
    subgraph_clear(&task->subgraph, ranges);
    for (const struct span *span = task_outputs(task); span < task_spans_end(task); span++)
        ranges[span->order.stage] = span->order.range;
    subgraph_spread(&task->subgraph, ranges);
}

/* Between the host's memory and `memory`, wherever that is. */
static int copy(const struct device_ops *ops, const struct memory *memory, void *to, const void *from,
                int64_t bytes, struct error *error)
{
    if (memory->is_on_gpu)
        return ops->copy(to, from, bytes, error);
    memcpy(to, from, (size_t)bytes);
    return 0;
}

int task_total(const struct device_ops *ops, struct task *task, struct error *error)
{
    int64_t started_ns = clock_now_ns();
    const struct span *in = task->spans, *out = task_outputs(task);
    char *rows = malloc((size_t)(span_bytes(in) + span_bytes(out)));
    if (!rows)
        return error_set(error, -ENOMEM, "the worker is out of memory");
    struct stage_call call = {.stage = &task->image->stages[out->order.stage],
                              .stages = task->image->stages,
                              .lengths = task->lengths,
                              .in = rows,
                              .in_range = in->order.range,
                              .out = rows + span_bytes(in)};
    span_read(in, rows);

    /* The old sums stay as they are until the daemon has seen this finish, so it can run again. */
    int64_t state_bytes = item_floats(call.stage->in) * (int64_t)sizeof(double);
    assert(max64(task->shard.state_from, task->shard.state_to) + state_bytes <= in->memory->bytes);
    char *scratch = in->memory->data;
    reduce_total_rows(
        &call, memcpy(scratch + task->shard.state_to, scratch + task->shard.state_from, (size_t)state_bytes));
    int status = 0;
    for (int run = 0; status == 0 && run < 2 && out->bytes[run]; run++)
        status = copy(ops, out->memory, out->memory->data + out->offsets[run],
                      (char *)call.out + run * out->bytes[0], out->bytes[run], error);
    free(rows);
    task->busy_ns = clock_now_ns() - started_ns;
    return status < 0 ? status : 1;
}

struct counting {
    const struct device_ops *ops;
    struct error *error;
    int status;
    /* A copy of some bytes of one run, which may serve many short records. */
    const char *copied_from, *copied_end;
    char copied[COUNTED_BYTES];
};

/* In `bytes` of one of the span's runs. */
static int64_t count_in_run(struct counting *counting, const struct span *span, int run, struct range bytes)
{
    const char *data = span->memory->data + span->offsets[run];
    int64_t count = 0;
    for (int64_t at = bytes.first, size; at < bytes.end && counting->status == 0; at += size) {
        if (data + at < counting->copied_from || data + at >= counting->copied_end) {
            size = min64(COUNTED_BYTES, span->bytes[run] - at);
            counting->status =
                copy(counting->ops, span->memory, counting->copied, data + at, size, counting->error);
            counting->copied_from = data + at;
            counting->copied_end = data + at + size;
        }
        size = min64(bytes.end - at, counting->copied_end - (data + at));
        count += format_count_non_finite(span->format, counting->copied + (data + at - counting->copied_from),
                                         size / format_sample_bytes(span->format));
    }
    return count;
}

/* In the span's bytes [first, end). A ring ends between items, so no sample is split. */
static int64_t count_in(struct counting *counting, const struct span *span, int64_t first, int64_t end)
{
    int64_t count = 0;
    for (int run = 0; run < 2; run++) {
        int64_t before = run * span->bytes[0];
        count += count_in_run(counting, span, run,
                              range_clip((struct range){first - before, end - before}, span->bytes[run]));
    }
    return count;
}

/* In the items `read` of each record. */
static void count_span(struct counting *counting, struct task *task, const struct span *span,
                       struct range read)
{
    int64_t size = item_bytes(task->arrays[span->order.stage].item);
    counting->copied_from = counting->copied_end = span->memory->data;
    for (int64_t record = 0; record < task->shard.records; record++) {
        int64_t first = record * range_count(span->order.range) + read.first - span->order.range.first;
        int64_t end = first + range_count(read), fresh = clamp64(span->order.counted, first, end);
        task->non_finite_again += count_in(counting, span, first * size, fresh * size);
        task->non_finite += count_in(counting, span, fresh * size, end * size);
    }
}

int task_count_non_finite(const struct device_ops *ops, struct task *task, struct error *error)
{
    struct counting counting = {.ops = ops, .error = error};
    struct range ranges[MOST_STAGES];
    task_ranges(task, ranges);
    for (const struct span *span = task->spans; span < task_outputs(task); span++)
        if (span->order.stage < task->image->graph.input_count && span->format.kind == FORMAT_FLOAT &&
            span_bytes(span) > 0)
            count_span(&counting, task, span, ranges[span->order.stage]);
    return counting.status;
}
