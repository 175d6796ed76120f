/* A shard's way through the bulk lane. */
#include "daemon/worker/cuda_device.h"

#define LEAST_KEPT_BYTES MIB /* less is as quick to upload again */
#define SMALL_SHARE 8        /* a small shard is this many times less than the large one ahead of it */

/* Where a span may go through what is left of the staging memory from `*room` to `end`, or NULL. Pinning
 * takes milliseconds, and every job has new scratch memory, so that is staged whenever it fits. */
static char *take_staging(const struct span *span, char **room, const char *end)
{
    bool is_worth_pinning = span_bytes(span) > SMALL_JOB_BYTES && !span->order.is_scratch;
    if (span->memory->is_on_gpu || is_worth_pinning || staged_bytes(span) > end - *room ||
        pinning_covers(span))
        return NULL;
    *room += staged_bytes(span);
    return *room - staged_bytes(span);
}

/* Copies are fastest between addresses that are aligned alike, so samples start as far into a page on the
 * device as they do on the host. */
static int64_t skew(const struct span *span)
{
    return span->offsets[0] % format_sample_bytes(span->format) ? 0 : span->offsets[0] % COPY_ALIGNMENT;
}

/* Gives each span pages of its own in `array`, unless it is used in place. */
static void locate_spans(const struct device *device, struct task *task, const struct span *first,
                         const struct span *end, char *array)
{
    int64_t offset = 0;
    for (const struct span *span = first; span < end; span++) {
        void *in_place = imports_reach(span);
        task_locate(task, span, in_place ? in_place : array + offset + skew(span));
        offset += round_up(skew(span) + span_bytes(span), COPY_ALIGNMENT);
    }
    assert(offset <= device->lanes[LANE_BULK].array_bytes + SPAN_PADDING_BYTES);
}

/* Queues a copy between a span and `data`, in the direction `kind` as if the span were on the host. */
static cudaError_t copy_span(const struct span *span, char *data, enum cudaMemcpyKind kind,
                             cudaStream_t stream)
{
    if (!span->memory->is_on_gpu)
        return pinning_copy(span, data, kind, stream);
    cudaError_t status = cudaSuccess;
    for (int run = 0; run < 2; data += span->bytes[run++]) {
        char *theirs = span->memory->data + span->offsets[run];
        bool is_in = kind == cudaMemcpyHostToDevice;
        THEN(status, cudaMemcpyAsync(is_in ? data : theirs, is_in ? theirs : data, (size_t)span->bytes[run],
                                     cudaMemcpyDeviceToDevice, stream));
    }
    return status;
}

static uint64_t owner_of(const struct task *task, const struct span *span)
{
    return task->shard.source && span->order.stage == 0 ? task->shard.source : task->shard.job;
}

/* Neighbouring shards share a filter's history, and a source's listeners its items. If that is long and the
 * last shard left it on the device, this copies it from there, and says how many bytes of the span need no
 * upload. They end with a page. */
static cudaError_t keep_history(struct device *device, const struct task *task, const struct span *span,
                                struct buffer_set *last, int64_t *kept_bytes)
{
    const struct array *array = &task->arrays[span->order.stage];
    struct held_items held = last->held[span->order.stage];
    int64_t first = span->order.position, each = item_bytes(array->item);
    *kept_bytes = 0;
    if (device->set_count == 1 || held.owner != owner_of(task, span) || first < held.first ||
        first >= held.end)
        return cudaSuccess;
    int64_t bytes = min64((held.end - first) * each, span_bytes(span));
    if (bytes < LEAST_KEPT_BYTES)
        return cudaSuccess;
    *kept_bytes = bytes - (skew(span) + bytes) % COPY_ALIGNMENT;
    cudaStream_t stream = device->lanes[LANE_BULK].stream;
    cudaError_t status = cudaMemcpyAsync(array->data, held.data + (first - held.first) * each,
                                         (size_t)*kept_bytes, cudaMemcpyDeviceToDevice, stream);
    /* The next upload into that set must wait for this too. */
    return THEN(status, cudaEventRecord(last->computed, stream));
}

/* All but the first `kept_bytes`. If there are none, from the start of the page, which is quicker than from
 * the first sample. */
static cudaError_t upload_span(struct device *device, const struct span *span, int64_t kept_bytes, char *to,
                               char *staged)
{
    if (staged) {
        span_read(span, staged);
        return cudaMemcpyAsync(to, staged, (size_t)span_bytes(span), cudaMemcpyHostToDevice, device->upload);
    }
    struct span rest = *span;
    int64_t skipped = kept_bytes ? kept_bytes : -skew(span), of_first_run = min64(skipped, rest.bytes[0]);
    rest.offsets[0] += of_first_run;
    rest.bytes[0] -= of_first_run;
    rest.offsets[1] += skipped - of_first_run;
    rest.bytes[1] -= skipped - of_first_run;
    return copy_span(&rest, to + skipped, cudaMemcpyHostToDevice, device->upload);
}

static void note_held(struct task *task, struct buffer_set *set)
{
    memset(set->held, 0, (size_t)set->held_count * sizeof *set->held);
    set->held_count = task->image->graph.count;
    for (const struct span *span = task->spans; span < task_outputs(task); span++) {
        int64_t first = span->order.position, items = task->shard.records * range_count(span->order.range);
        if (!imports_reach(span))
            set->held[span->order.stage] = (struct held_items){owner_of(task, span), first, first + items,
                                                               task->arrays[span->order.stage].data};
    }
}

static cudaError_t upload(struct device *device, struct task *task, struct buffer_set *set,
                          struct buffer_set *last)
{
    char *room = device->staging[task->slot].in, *room_end = room + STAGING_BYTES;
    /* A single set turns all overlap off. */
    cudaError_t status =
        cudaStreamWaitEvent(device->upload, device->set_count > 1 ? set->computed : set->downloaded, 0);
    for (const struct span *span = task->spans; span < task_outputs(task); span++) {
        int64_t kept_bytes = 0;
        if (span_bytes(span) == 0 || imports_reach(span))
            continue;
        THEN(status, keep_history(device, task, span, last, &kept_bytes));
        THEN(status, upload_span(device, span, kept_bytes, task->arrays[span->order.stage].data,
                                 take_staging(span, &room, room_end)));
    }
    note_held(task, set);
    return THEN(status, cudaEventRecord(set->uploaded, device->upload));
}

static cudaError_t compute(struct device *device, struct task *task, struct buffer_set *set)
{
    struct cuda_lane *lane = &device->lanes[LANE_BULK];
    cudaError_t status = cudaStreamWaitEvent(lane->stream, set->uploaded, 0);
    THEN(status, cudaStreamWaitEvent(lane->stream, set->downloaded, 0));
    THEN(status, cuda_run_task(device, LANE_BULK, task, device->tally));
    cuda_move_tally(&device->staging[task->slot].tally, device->tally, lane->stream);
    return THEN(status, cudaEventRecord(set->computed, lane->stream));
}

static cudaError_t download(struct device *device, struct task *task, struct buffer_set *set,
                            struct flight *flight)
{
    char *room = device->staging[task->slot].out, *room_end = room + STAGING_BYTES;
    cudaError_t status = cudaStreamWaitEvent(device->download, set->computed, 0);
    for (const struct span *span = task_outputs(task); span < task_spans_end(task); span++) {
        char *from = task->arrays[span->order.stage].data, *staged = take_staging(span, &room, room_end);
        flight->staged[span - task->spans] = staged;
        if (staged)
            THEN(status, cudaMemcpyAsync(staged, from, (size_t)span_bytes(span), cudaMemcpyDeviceToHost,
                                         device->download));
        else if (!imports_reach(span))
            THEN(status, copy_span(span, from, cudaMemcpyDeviceToHost, device->download));
    }
    set->downloaded = flight->done;
    return THEN(status, cudaEventRecord(flight->done, device->download));
}

/* If a small shard took its turn, such as the end of a long sum, the large ones on either side of it would
 * get the same set, and the link would wait while the first was computed. */
static struct buffer_set *take_set(struct device *device, struct task *task, const struct flight *flight)
{
    int64_t bytes = 0;
    for (const struct span *span = task->spans; span < task_spans_end(task); span++)
        bytes += span_bytes(span);
    bool follows_large = device->set_count > 1 && device->finished[LANE_BULK] <= device->large_turn;
    if (follows_large && bytes <= min64(SMALL_SET_BYTES, device->large_bytes / SMALL_SHARE))
        return &device->small_set;
    device->large_bytes = bytes;
    device->large_turn = flight->turn;
    return &device->sets[device->set_turn++ % device->set_count];
}

cudaError_t cuda_start_bulk(struct device *device, struct task *task, struct flight *flight)
{
    struct buffer_set *last = &device->sets[modulo(device->set_turn - 1, device->set_count)];
    struct buffer_set *set = take_set(device, task, flight);
    locate_spans(device, task, task->spans, task_outputs(task), set->in);
    locate_spans(device, task, task_outputs(task), task_spans_end(task), set->out);
    cudaError_t status = upload(device, task, set, last);
    THEN(status, compute(device, task, set));
    return THEN(status, download(device, task, set, flight));
}
