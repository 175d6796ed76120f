#include "daemon/worker/task.h"

#include <stdlib.h>

#include "base/clock.h"
#include "kernels/stages/reduce.h"

struct transfer transfer_make(struct memory *memory, const struct worker_span *span)
{
    int64_t before_end = min64(span->bytes, span->ring_bytes - span->start);
    return (struct transfer){
        memory, {span->ring_offset + span->start, span->ring_offset}, {before_end, span->bytes - before_end}};
}

void transfer_read(const struct transfer *transfer, void *to)
{
    for (int run = 0; run < 2; run++)
        to = mempcpy(to, transfer->memory->data + transfer->offsets[run], (size_t)transfer->bytes[run]);
}

void transfer_write(const struct transfer *transfer, const void *from)
{
    for (int run = 0; run < 2; run++)
        memcpy(transfer->memory->data + transfer->offsets[run], (const char *)from + run * transfer->bytes[0],
               (size_t)transfer->bytes[run]);
}

struct stage_call task_call(struct task *task)
{
    return (struct stage_call){.stage = task->slice.stages,
                               .length = task->slice.lengths,
                               .tables = plan_image_tables(task->image),
                               .in_range = task->shard.in_range,
                               .out_range = task->shard.out_range,
                               .records = task->shard.records,
                               .tally = &task->tally};
}

int task_total(struct task *task, struct error *error)
{
    int64_t started_ns = clock_now_ns();
    struct stage_call call = task_call(task);
    char *rows = malloc((size_t)(transfer_bytes(&task->in) + transfer_bytes(&task->out)));
    if (!rows)
        return error_set(error, -ENOMEM, "the worker is out of memory");
    call.in = rows;
    call.out = rows + transfer_bytes(&task->in);
    transfer_read(&task->in, rows);

    /* The old sums stay as they are until the daemon has seen this finish, so it can run again. */
    char *scratch = task->in.memory->data;
    double *state = memcpy(scratch + task->shard.state_to, scratch + task->shard.state_from,
                           (size_t)item_floats(call.stage->in) * sizeof *state);
    reduce_total_rows(&call, state);
    transfer_write(&task->out, call.out);
    free(rows);
    task->busy_ns = clock_now_ns() - started_ns;
    return 1;
}

/* In the bytes [first, end) of the transfer. A ring ends between items, so no sample is split. */
static int64_t count_in(const struct transfer *transfer, struct format format, int64_t first, int64_t end)
{
    int64_t count = 0;
    for (int run = 0; run < 2; run++) {
        int64_t before = run * transfer->bytes[0];
        struct range bytes = range_clip((struct range){first - before, end - before}, transfer->bytes[run]);
        count +=
            format_count_non_finite(format, transfer->memory->data + transfer->offsets[run] + bytes.first,
                                    range_count(bytes) / format_sample_bytes(format));
    }
    return count;
}

int64_t task_count_non_finite(const struct task *task)
{
    const struct worker_shard *shard = &task->shard;
    struct item item = task->slice.stages->in;
    struct range read = slice_input(task->slice, shard->out_range);
    int64_t count = 0;
    for (int64_t record = 0; record < shard->records; record++) {
        int64_t origin = record * range_count(shard->in_range) - shard->in_range.first;
        count += count_in(&task->in, item.format,
                          (origin + max64(read.first, shard->count_from)) * item_bytes(item),
                          (origin + read.end) * item_bytes(item));
    }
    return count;
}
