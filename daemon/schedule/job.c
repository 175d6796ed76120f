/* A running job: cutting shards, and moving the rings' counters as they finish.
 *
 * It cannot deadlock. Each ring holds what one output needs, and a segment with nothing in flight sends
 * whatever it can, however short. With shards in flight it waits for a full one, so a fast source gets
 * large shards and a slow one gets little delay. */
#include "daemon/schedule/job.h"

#include <inttypes.h>

/* The positions that one record takes in a segment's `cut`. */
static int64_t record_positions(const struct segment *segment)
{
    return range_count(segment->folds ? segment->in : segment->out);
}

static bool is_exhausted(const struct job *job, const struct segment *segment, int64_t position)
{
    return position >= record_positions(segment) * job->extent.records;
}

/* Everything before the oldest shard in flight is done. */
static void update_rings(struct job *job, int index)
{
    const struct segment *segment = &job->segments[index];
    const struct shard *oldest =
        list_empty(&segment->shards) ? NULL : CONTAINER_OF(segment->shards.next, struct shard, link);
    int64_t done = oldest ? oldest->cut : segment->cut;
    struct ring *in = &job->rings[index];
    in[1].valid = oldest ? oldest->written : segment->written;
    if (is_exhausted(job, segment, done)) {
        in->unneeded = oldest ? in->unneeded : ENDLESS;
    } else if (segment->folds) {
        in->unneeded = done;
    } else {
        int64_t record = done / record_positions(segment),
                next = segment->out.first + done % record_positions(segment);
        int64_t first = slice_input(job_segment_slice(job, index), (struct range){next, next + 1}).first;
        in->unneeded = record * range_count(segment->in) +
                       clamp64(first - segment->in.first, 0, range_count(segment->in));
    }
}

static int finish_input(struct job *job, struct error *error)
{
    struct range given = job->segments->in;
    int64_t valid = job->rings->valid, total = range_count(given) * job->extent.records;
    job->finished = true;
    if (job->extent.length == ENDLESS && valid < total) {
        job->extent.length = given.first + valid;
        job_set_ranges(job);
        return 0;
    }
    int64_t unread = given.end - slice_input(job->slice, job->segments[job->segment_count - 1].out).end;
    if (valid >= total - unread || job_is_complete(job))
        return 0;
    return error_set(error, -ENODATA, "the input ended after %" PRId64 " of its %" PRId64 " items", valid,
                     total);
}

int job_feed(struct job *job, int64_t input_valid, int64_t output_consumed, bool finished,
             struct error *error)
{
    struct ring *in = job->rings, *out = &job->rings[job->segment_count];
    if (input_valid < in->valid || input_valid - ring_free(in) > in->capacity ||
        (job->finished && input_valid != in->valid) || output_consumed < out->unneeded ||
        output_consumed > out->valid)
        return error_set(error, -ERANGE, "the stream's counters went backwards, or past their rings");
    if (input_valid > range_count(job->segments->in) * job->extent.records)
        return error_set(error, -ERANGE, "the stream was given more input than its length");
    in->valid = input_valid;
    out->unneeded = output_consumed;
    int status = finished && !job->finished ? finish_input(job, error) : 0;
    for (int i = 0; i < job->segment_count; i++)
        update_rings(job, i);
    return status;
}

/* Where a segment stands, within the record of its next shard. */
struct standing {
    int64_t record;
    int64_t next;  /* the index at which that shard starts */
    int64_t valid; /* input items from the record's start, which may reach into later records */
    int64_t room;  /* for output items */
    bool eager;    /* a short shard will do */
};

static bool choose_records(const struct job *job, const struct segment *segment, struct standing at,
                           struct worker_shard *order)
{
    int64_t full = min64(segment->shard_records, job->extent.records - at.record);
    int64_t present = range_count(segment->in) ? at.valid / range_count(segment->in) : full;
    order->records = min64(full, min64(present, at.room / range_count(segment->out)));
    order->in_range = segment->in;
    order->out_range = segment->out;
    return order->records == full || (order->records > 0 && at.eager);
}

/* Moves `end` back to the border of a block, unless that leaves nothing. Otherwise two shards would each
 * compute the block between them. */
static int64_t snap_to_block(struct slice slice, int64_t first, int64_t end)
{
    int64_t inputs = slice_input(slice, (struct range){end - 1, end}).end;
    if (inputs == 0 || slice_settled(slice, inputs) == end)
        return end;
    int64_t border = slice_settled(slice, inputs - 1);
    return border > first ? min64(border, end) : end;
}

static bool choose_outputs(const struct segment *segment, struct slice slice, struct standing at,
                           struct worker_shard *order)
{
    int64_t left = segment->out.end - at.next, items = segment->shard_items;
    if (segment->tapers)
        items = clamp64(left / 4, divide_up(items, 8), items);
    int64_t full = left <= items ? segment->out.end : snap_to_block(slice, at.next, at.next + items);
    int64_t end = min64(full, at.next + at.room);
    if (at.valid < range_count(segment->in))
        end = min64(end, slice_settled(slice, segment->in.first + at.valid));
    if (end <= at.next || (end < full && !at.eager))
        return false;
    order->out_range = (struct range){at.next, end};
    order->in_range = slice_input(slice, order->out_range);
    return true;
}

static bool choose_rows(const struct segment *segment, struct slice slice, struct standing at,
                        struct worker_shard *order)
{
    int64_t step = slice.stages->reach.step, length = slice.lengths[0], first_output = at.next / step;
    /* The shard with a record's last row writes its result, so a row that may be the last one waits. */
    int64_t held_back = step == ENDLESS && length == ENDLESS;
    int64_t end = min64(at.next + segment->shard_items,
                        min64(segment->in.end, segment->in.first + at.valid - held_back));
    if (step != ENDLESS)
        end = min64(end, multiply_saturating(first_output + at.room + 1, step) - 1);
    else if (at.room == 0)
        end = min64(end, length - 1);
    order->in_range = (struct range){at.next, end};
    order->out_range = (struct range){first_output, end == length ? slice.lengths[1] : end / step};
    order->state_from = segment->state[0];
    order->state_to = segment->state[1];
    return end > at.next && list_empty(&segment->shards);
}

static struct worker_span span(const struct ring *ring, int64_t position, int64_t items)
{
    return (struct worker_span){ring->memory, ring->offset, ring->capacity * ring->item_bytes,
                                modulo(position, ring->capacity) * ring->item_bytes,
                                items * ring->item_bytes};
}

static bool cut_segment(struct job *job, int index, struct shard *shard)
{
    struct segment *segment = &job->segments[index];
    const struct ring *in = &job->rings[index], *out = in + 1;
    if (is_exhausted(job, segment, segment->cut))
        return false;
    struct slice slice = job_segment_slice(job, index);
    int64_t record = segment->cut / record_positions(segment),
            offset = segment->cut % record_positions(segment);
    struct standing at = {.record = record,
                          .next = (segment->folds ? segment->in.first : segment->out.first) + offset,
                          .valid = in->valid - record * range_count(segment->in),
                          .room = ring_free(out) + out->capacity - segment->written,
                          .eager = job->policy.is_live || list_empty(&segment->shards)};
    struct worker_shard *order = &shard->order;
    *order = (struct worker_shard){.first_stage = segment->first_stage,
                                   .end_stage = segment->end_stage,
                                   .length = job->extent.length,
                                   .records = 1,
                                   .count_from = offset ? segment->counted : 0,
                                   .folds = segment->folds};
    if (at.valid < 0 || !(segment->folds               ? choose_rows(segment, slice, at, order)
                          : segment->shard_records > 1 ? choose_records(job, segment, at, order)
                                                       : choose_outputs(segment, slice, at, order)))
        return false;

    int64_t inputs = order->records * range_count(order->in_range),
            outputs = order->records * range_count(order->out_range);
    order->in =
        span(in, record * range_count(segment->in) + order->in_range.first - segment->in.first, inputs);
    order->out = span(out, segment->written, outputs);
    shard->segment = index;
    shard->cut = segment->cut;
    shard->written = segment->written;
    shard->flops = segment->folds
                       ? (double)order->in.bytes
                       : (double)order->records * slice_cost(slice, range_count(order->out_range)).flops;
    segment->cut += segment->folds ? inputs : outputs;
    segment->written += outputs;
    segment->counted = max64(order->count_from, order->in_range.end);
    list_init(&shard->link);
    list_move_last(&segment->shards, &shard->link);
    return true;
}

bool job_cut(struct job *job, struct shard *shard)
{
    /* The last segment first, since that makes room for the others. */
    for (int i = job->segment_count - 1; i >= 0; i--)
        if (cut_segment(job, i, shard))
            return true;
    return false;
}

void job_complete(struct job *job, struct shard *shard)
{
    struct segment *segment = &job->segments[shard->segment];
    segment->state[0] = shard->order.state_to;
    segment->state[1] = shard->order.state_from;
    list_remove(&shard->link);
    update_rings(job, shard->segment);
}

bool job_is_complete(const struct job *job)
{
    for (const struct segment *segment = job->segments; segment < job->segments + job->segment_count;
         segment++)
        if (!list_empty(&segment->shards) || !is_exhausted(job, segment, segment->cut))
            return false;
    return true;
}
