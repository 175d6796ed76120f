/* Decides, before a job starts, where it is cut into segments and how large its shards and rings are. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/quantity.h"
#include "daemon/schedule/job.h"

#define LEAST_SHARE_BYTES MIB /* shards are not shrunk below this merely to spread them over workers */
#define MOST_SCRATCH_RING_BYTES (256 * MIB)
#define MOST_FOLD_BYTES MIB /* a fold occupies its worker's host thread */
#define SCRATCH_ALIGNMENT 4096
#define ALIGNED_ITEMS 1024 /* downloads are fastest to whole pages */
#define SHARD_IN_HISTORIES 160
#define MOST_GROWTH 4   /* times the target for a shard's bytes */
#define MOST_OVERRUN 16 /* times the target for a shard's work, before the chain is cut to shorten it */

/* ---- Segments ---- */

static int64_t least_array(struct slice slice)
{
    int64_t bytes = slice_cost(slice, 1).largest_bytes;
    for (int k = 0; k < slice.count; k++)
        bytes = max64(bytes, slice.stages[k].fft_size * 2 * (int64_t)sizeof(float));
    return bytes;
}

/* Whether the stage at `end` should join the segment from `first`. A cut sends its data over the link and
 * back, so short of necessity it is made only where little data is left and a shard would be too long. */
static bool should_extend(const struct job *job, int first, int end)
{
    struct slice without = slice_part(job->slice, first, end), with = slice_part(job->slice, first, end + 1);
    struct shard_cost joined = slice_cost(with, 1), before = slice_cost(without, 1);
    double apart_flops = before.flops + slice_cost(slice_part(job->slice, end, end + 1), 1).flops;
    if (least_array(with) > job->policy.array_bytes ||
        joined.flops > fmax(MOST_OVERRUN * job->policy.flops, 2 * apart_flops))
        return false;
    if (joined.in_bytes <= job->policy.bytes || joined.in_bytes / 2 <= before.in_bytes)
        return true;
    double bytes_out = slice_ratio(without) * (double)item_bytes(with.stages[without.count].in);
    return 4 * bytes_out > (double)item_bytes(with.stages->in);
}

static int refuse_stage(const struct job *job, int stage, int64_t bytes, struct error *error)
{
    const struct plan_step *step = plan_step_of(job->plan, stage);
    return error_set(error, -E2BIG,
                     "stage %d, '%s': its smallest shard needs an array of %s, past the limit of %s that the "
                     "daemon's workspace allows",
                     (int)(step - job->plan->steps) + 1, step->text, quantity_bytes_text(bytes).text,
                     quantity_bytes_text(job->policy.array_bytes).text);
}

static int split(struct job *job, struct error *error)
{
    for (int first = 0, end; first < job->slice.count; first = end) {
        struct slice alone = slice_part(job->slice, first, first + 1);
        bool folds = alone.stages->kind == STAGE_TOTAL &&
                     least_array(alone) > min64(job->policy.bytes, job->policy.array_bytes);
        if (!folds && least_array(alone) > job->policy.array_bytes)
            return refuse_stage(job, first, least_array(alone), error);
        for (end = first + 1; !folds && end < job->slice.count && should_extend(job, first, end);)
            end++;
        struct segment *segment = &job->segments[job->segment_count];
        *segment = (struct segment){.first_stage = first, .end_stage = end, .folds = folds};
        list_init(&segment->shards);
        job->rings[job->segment_count++] = (struct ring){.item_bytes = item_bytes(alone.stages->in)};
    }
    job->rings[job->segment_count] = (struct ring){.item_bytes = item_bytes(plan_output_item(job->plan))};
    return 0;
}

void job_set_ranges(struct job *job)
{
    job->slice = slice_make(job->plan->stages, job->plan->stage_count, job->extent.length, job->lengths);
    struct range range = range_clip(job->extent.output, job->lengths[job->slice.count]);
    for (int i = job->segment_count - 1; i >= 0; i--) {
        job->segments[i].out = range;
        job->segments[i].in = range = slice_input(job_segment_slice(job, i), range);
    }
    job->segments->in = range_clip(job->extent.input, job->extent.length);
}

static int check_extent(const struct job *job, struct error *error)
{
    const struct extent *extent = &job->extent;
    if (extent->length == ENDLESS)
        return extent->records == 1 ? 0 : error_set(error, -EINVAL, "several records need a known length");
    for (int k = 0; k <= job->slice.count; k++)
        if (multiply_saturating(max64(job->slice.lengths[k], 1), extent->records) >= ENDLESS)
            return error_set(error, -E2BIG, "the job is past the limit of 2^62 items");
    return 0;
}

int job_init(struct job *job, const struct plan *plan, struct extent extent, struct shard_policy policy,
             struct error *error)
{
    size_t count = (size_t)plan->stage_count + 1;
    *job = (struct job){.plan = plan, .extent = extent, .policy = policy};
    job->segments = malloc(count * (sizeof(struct segment) + sizeof(struct ring) + sizeof(int64_t)));
    if (!job->segments)
        return error_set(error, -ENOMEM, "the daemon is out of memory");
    job->rings = (struct ring *)(job->segments + count);
    job->lengths = (int64_t *)(job->rings + count);
    job->slice = slice_make(plan->stages, plan->stage_count, extent.length, job->lengths);
    if (check_extent(job, error) < 0 || split(job, error) < 0)
        return error->code;
    job_set_ranges(job);
    return 0;
}

int job_check_plan(const struct plan *plan, int64_t array_bytes, struct error *error)
{
    struct job job;
    struct extent endless = {ENDLESS, 1, {0, ENDLESS}, {0, ENDLESS}};
    int status =
        job_init(&job, plan, endless, (struct shard_policy){.bytes = 1, .array_bytes = array_bytes}, error);
    job_release(&job);
    return status;
}

void job_release(struct job *job)
{
    free(job->segments);
    job->segments = NULL;
}

/* ---- Shards ---- */

struct allowance {
    int64_t in_bytes, out_bytes, largest_bytes;
    double flops;
};

static bool allows(struct allowance allowance, struct shard_cost cost)
{
    return cost.in_bytes <= allowance.in_bytes && cost.out_bytes <= allowance.out_bytes &&
           cost.largest_bytes <= allowance.largest_bytes && cost.flops <= allowance.flops;
}

/* The most outputs within the allowance, up to `most`, and never less than one. */
static int64_t most_outputs(struct slice slice, struct allowance allowance, int64_t most)
{
    if (most <= 1 || allows(allowance, slice_cost(slice, most)))
        return max64(most, 1);
    int64_t low = 1, high = min64(most, allowance.largest_bytes + 1);
    while (high - low > 1) {
        int64_t middle = low + (high - low) / 2;
        *(allows(allowance, slice_cost(slice, middle)) ? &low : &high) = middle;
    }
    return low;
}

/* A ring should hold enough shards for every worker. */
static int64_t target_bytes(const struct job *job, int64_t ring_bytes)
{
    int64_t share = max64(ring_bytes / job->policy.depth, min64(LEAST_SHARE_BYTES, ring_bytes));
    return min64(job->policy.bytes, share);
}

static int64_t most_records(const struct job *job, struct allowance allowance, struct shard_cost one)
{
    int64_t records = min64(job->extent.records, allowance.largest_bytes / max64(one.largest_bytes, 1));
    records = min64(records, allowance.in_bytes / max64(one.in_bytes, 1));
    records = min64(records, allowance.out_bytes / max64(one.out_bytes, 1));
    return max64(1, (int64_t)fmin((double)records, allowance.flops / fmax(one.flops, 1)));
}

/* Neighbouring shards both upload the history between them, so where that is long they are this many times
 * their target. */
static int64_t growth(const struct job *job, struct slice slice, int64_t target_bytes)
{
    int64_t block = slice_block(slice), one = slice_cost(slice, block).in_bytes;
    int64_t history =
        clamp64(one - (slice_cost(slice, multiply_saturating(block, 2)).in_bytes - one), 0, GIB);
    return job->policy.is_live
               ? 1
               : clamp64(SHARD_IN_HISTORIES * history / max64(target_bytes, 1), 1, MOST_GROWTH);
}

/* Fits a segment's shards to rings of these sizes, and returns the cost of a full one. */
static struct shard_cost size_shards(struct job *job, int index, int64_t in_ring_bytes,
                                     int64_t out_ring_bytes)
{
    struct segment *segment = &job->segments[index];
    struct slice slice = job_segment_slice(job, index);
    int64_t in_item_bytes = job->rings[index].item_bytes;
    segment->shard_records = 1;
    if (segment->folds) {
        segment->shard_items =
            max64(1, min64(target_bytes(job, in_ring_bytes), MOST_FOLD_BYTES) / in_item_bytes);
        int64_t outputs = divide_up(segment->shard_items, slice.stages->reach.step);
        return (struct shard_cost){.in_bytes = segment->shard_items * in_item_bytes,
                                   .out_bytes = outputs * job->rings[index + 1].item_bytes};
    }

    /* The targets give way to a whole block, and to reading as much new input as history. */
    struct shard_cost block = slice_cost(slice, slice_block(slice));
    int64_t efficient_bytes = max64(block.in_bytes, multiply_saturating(slice_cost(slice, 1).in_bytes, 2));
    int64_t times = growth(job, slice, target_bytes(job, in_ring_bytes));
    struct allowance allowance = {
        .in_bytes = min64(in_ring_bytes, max64(times * target_bytes(job, in_ring_bytes), efficient_bytes)),
        .out_bytes = min64(out_ring_bytes, max64(times * target_bytes(job, out_ring_bytes), block.out_bytes)),
        .largest_bytes = job->policy.array_bytes,
        .flops = fmax(job->policy.flops, block.flops)};
    segment->shard_items = most_outputs(slice, allowance, range_count(segment->out));
    if (segment->shard_items < range_count(segment->out) && segment->shard_items > 32 * ALIGNED_ITEMS)
        segment->shard_items -= segment->shard_items % ALIGNED_ITEMS;
    struct shard_cost cost = slice_cost(slice, segment->shard_items);
    segment->tapers = job->extent.records == 1 && cost.in_bytes > job->policy.bytes &&
                      segment->shard_items < range_count(segment->out);
    if (job->extent.records == 1 || segment->shard_items < range_count(segment->out))
        return cost;

    struct shard_cost record = cost;
    record.in_bytes = multiply_saturating(range_count(segment->in), in_item_bytes);
    record.largest_bytes = max64(record.largest_bytes, record.in_bytes);
    segment->shard_records = most_records(job, allowance, record);
    if (segment->shard_records == 1)
        return cost;
    return (struct shard_cost){.in_bytes = record.in_bytes * segment->shard_records,
                               .out_bytes = record.out_bytes * segment->shard_records};
}

/* ---- Rings ---- */

/* The bytes that pass through a ring in the whole job. */
static int64_t total_bytes(const struct job *job, int ring)
{
    struct range range = ring < job->segment_count ? job->segments[ring].in : job->segments[ring - 1].out;
    return multiply_saturating(multiply_saturating(range_count(range), job->extent.records),
                               job->rings[ring].item_bytes);
}

/* With less, the ring's reader could never make one output. */
static int64_t least_bytes(const struct job *job, int ring)
{
    int64_t bytes = 0;
    if (ring < job->segment_count && !job->segments[ring].folds)
        bytes = min64(slice_cost(job_segment_slice(job, ring), 1).in_bytes, total_bytes(job, ring));
    return max64(bytes, job->rings[ring].item_bytes);
}

static int64_t best_bytes(const struct job *job, int ring, int64_t shard_bytes)
{
    /* Shards that had to outgrow the target are slow enough for two to keep a worker busy. */
    int64_t bytes = max64(min64(shard_bytes, job->policy.bytes) * job->policy.depth,
                          shard_bytes * (job->policy.depth / 2));
    bytes = max64(min64(bytes, total_bytes(job, ring)), least_bytes(job, ring));
    return round_up(bytes, job->rings[ring].item_bytes);
}

struct job_sizes job_measure(struct job *job)
{
    int last = job->segment_count;
    struct shard_cost head = size_shards(job, 0, total_bytes(job, 0), INT64_MAX);
    struct shard_cost tail = size_shards(job, last - 1, INT64_MAX, total_bytes(job, last));
    /* After a reduction, the last segment never has more to do than the first one's shards give it. */
    if (last > 1) {
        double items =
            ceil((double)head.in_items * slice_ratio(job->slice)) + (double)slice_block(job->slice);
        tail.out_bytes = (int64_t)fmin((double)tail.out_bytes, items * (double)job->rings[last].item_bytes);
    }
    return (struct job_sizes){.input = slice_input(job->slice, job->segments[last - 1].out),
                              .least_input_ring = least_bytes(job, 0),
                              .least_output_ring = least_bytes(job, last),
                              .best_input_ring = best_bytes(job, 0, head.in_bytes),
                              .best_output_ring = best_bytes(job, last, tail.out_bytes)};
}

static int attach_ring(struct job *job, int index, struct ring given, bool is_stream, struct error *error)
{
    struct ring *ring = &job->rings[index];
    int64_t needed = is_stream ? least_bytes(job, index) : total_bytes(job, index);
    if (given.capacity < needed)
        return error_set(error, -ERANGE, "the %s %s has %" PRId64 " bytes, but the job needs %" PRId64,
                         index ? "output" : "input", is_stream ? "ring" : "region", given.capacity, needed);
    ring->memory = given.memory;
    ring->offset = given.offset;
    ring->capacity = max64(1, (is_stream ? given.capacity : needed) / ring->item_bytes);
    return 0;
}

static int64_t take_scratch(struct job *job, int64_t bytes)
{
    int64_t offset = job->scratch_bytes;
    job->scratch_bytes += round_up(bytes, SCRATCH_ALIGNMENT);
    return offset;
}

static int64_t ring_bytes(const struct ring *ring)
{
    return ring->capacity * ring->item_bytes;
}

/* A scratch ring holds what its reader needs for an output, and what its writer has in flight. */
static void lay_out_segment(struct job *job, int index)
{
    struct ring *in = &job->rings[index], *out = in + 1;
    if (index + 1 < job->segment_count) {
        int64_t shard_bytes = size_shards(job, index, ring_bytes(in), INT64_MAX).out_bytes;
        int64_t bytes =
            least_bytes(job, index + 1) + min64(2 * shard_bytes * job->policy.depth, MOST_SCRATCH_RING_BYTES);
        out->capacity = max64(1, divide_up(min64(bytes, total_bytes(job, index + 1)), out->item_bytes));
        out->offset = take_scratch(job, ring_bytes(out));
    }
    size_shards(job, index, ring_bytes(in), ring_bytes(out));
    for (int slot = 0; job->segments[index].folds && slot < 2; slot++)
        job->segments[index].state[slot] = take_scratch(job, 2 * in->item_bytes);
}

int job_attach(struct job *job, struct ring input, struct ring output, bool is_stream, struct error *error)
{
    struct range given = job->segments->in;
    struct range needed = slice_input(job->slice, job->segments[job->segment_count - 1].out);
    if (!is_stream && job->extent.length == ENDLESS)
        return error_set(error, -EINVAL, "a batch needs a known length");
    if (range_count(needed) > 0 && (needed.first < given.first || needed.end > given.end))
        return error_set(error, -ERANGE,
                         "the output needs the input from item %" PRId64 " to %" PRId64
                         ", but the job has %" PRId64 " to %" PRId64,
                         needed.first, needed.end, given.first, given.end);
    if (attach_ring(job, 0, input, is_stream, error) < 0 ||
        attach_ring(job, job->segment_count, output, is_stream, error) < 0)
        return error->code;
    for (int i = 0; i < job->segment_count; i++)
        lay_out_segment(job, i);
    return job_feed(job, is_stream ? 0 : range_count(given) * job->extent.records, 0, !is_stream, error);
}

void job_attach_scratch(struct job *job, uint64_t memory)
{
    for (int i = 1; i < job->segment_count; i++)
        job->rings[i].memory = memory;
}

bool job_is_small(const struct job *job)
{
    const struct segment *segment = job->segments;
    return job->segment_count == 1 && segment->shard_items >= range_count(segment->out) &&
           segment->shard_records >= job->extent.records && total_bytes(job, 0) <= SMALL_JOB_BYTES &&
           total_bytes(job, 1) <= SMALL_JOB_BYTES &&
           slice_cost(job->slice, segment->shard_items).flops * (double)job->extent.records <=
               job->policy.flops;
}
