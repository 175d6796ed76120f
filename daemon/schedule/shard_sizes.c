#include "daemon/schedule/shard_sizes.h"

#define LEAST_SHARE_BYTES MIB /* shards are not shrunk below this merely to spread them over workers */
#define MOST_SERIAL_BYTES MIB /* such a shard occupies its worker's host thread */
#define ALIGNED_ITEMS 1024    /* downloads are fastest to whole pages */
#define SHARD_IN_HISTORIES 160
#define MOST_GROWTH 4 /* times the target for a shard's bytes */
#define GPU_GROWTH                                                                                           \
    16 /* the same, in a ring on the GPU: it has no copies to overlap, and is read that much faster */

struct sizing {
    struct job *job;
    const struct subgraph *subgraph;
    const int64_t *ring_bytes;
    int64_t *shard_bytes;
    bool leads[MOST_STAGES]; /* the other outputs come along in this one's shards */

    /* What a shard is allowed: */
    int64_t span_bytes[MOST_STAGES]; /* of each ring */
    struct shard_cost most;
    int64_t gpu_in_bytes; /* the part of most.in_bytes that is for rings on the GPU */
};

/* The stages that have rings: those that are given, and then the outputs. */
static int ring_count(const struct subgraph *subgraph)
{
    return subgraph->given_count + subgraph->output_count;
}

static int ring_stage(const struct subgraph *subgraph, int index)
{
    return index < subgraph->given_count ? subgraph->members[index]
                                         : subgraph->outputs[index - subgraph->given_count];
}

/* The counts allow for the worst place in a whole record, but a job over a part of it has only that part. */
static int64_t bytes_in(const struct sizing *sizing, const int64_t *counts, int stage)
{
    const struct ring *ring = &sizing->job->rings[stage];
    return multiply_saturating(min64(counts[stage], range_count(ring->range)), ring->item_bytes);
}

/* Raises `counts` to those of a shard of `items` of `output`, with the other outputs for as long a time. */
static void raise_counts(const struct sizing *sizing, int output, int64_t items, int64_t *counts)
{
    const struct subgraph *subgraph = sizing->subgraph;
    cost_raise_counts(subgraph, output, items, counts);
    for (int i = 0; sizing->leads[output] && i < subgraph->output_count; i++) {
        int other = subgraph->outputs[i];
        double count = (double)items * subgraph->stages[other].pace / subgraph->stages[output].pace;
        if (other != output)
            cost_raise_counts(subgraph, other,
                              (int64_t)fmin(count, (double)range_count(sizing->job->rings[other].range)),
                              counts);
    }
}

static struct shard_cost count_shard(const struct sizing *sizing, int output, int64_t items, int64_t *counts)
{
    cost_clear_counts(sizing->subgraph, counts);
    raise_counts(sizing, output, items, counts);
    return cost_of_counts(sizing->subgraph, counts);
}

/* ---- The allowance ---- */

/* A ring should hold enough shards for every worker. */
static int64_t target_bytes(const struct job *job, int64_t ring_bytes)
{
    int64_t share = max64(ring_bytes / job->policy.depth, min64(LEAST_SHARE_BYTES, ring_bytes));
    return min64(job->policy.bytes, share);
}

/* How many times their target shards should be. Neighbours both upload the history between them, which may be
 * long; and each ring is a copy of its own, which should not be short. */
static int64_t growth(const struct sizing *sizing)
{
    const struct subgraph *subgraph = sizing->subgraph;
    int output = subgraph->outputs[0];
    int64_t counts[MOST_STAGES], block = cost_block(subgraph, output), ring_bytes = 0;
    if (sizing->job->policy.is_live)
        return 1;
    int64_t one = count_shard(sizing, output, block, counts).in_bytes;
    int64_t two = count_shard(sizing, output, min64(block, ENDLESS / 2) * 2, counts).in_bytes;
    for (int i = 0; i < subgraph->given_count; i++)
        ring_bytes = add_saturating(ring_bytes, sizing->ring_bytes[subgraph->members[i]]);
    int64_t history = clamp64(one - (two - one), 0, GIB);
    int64_t for_history = SHARD_IN_HISTORIES * history / max64(target_bytes(sizing->job, ring_bytes), 1);
    return clamp64(max64(for_history, subgraph->given_count), 1, MOST_GROWTH);
}

/* The targets give way to a whole block, and to reading as much new input as history. If a ring cannot hold
 * that, its shards are cut short at what it has. */
static void find_allowance(struct sizing *sizing)
{
    const struct subgraph *subgraph = sizing->subgraph;
    const struct shard_policy *policy = &sizing->job->policy;
    int64_t least[MOST_STAGES], one[MOST_STAGES];
    cost_clear_counts(subgraph, least);
    cost_clear_counts(subgraph, one);
    for (int i = 0; i < subgraph->output_count; i++) {
        int output = subgraph->outputs[i];
        int64_t block = cost_block(subgraph, output), counts[MOST_STAGES];
        sizing->leads[output] = subgraph->output_count > 1;
        if (sizing->leads[output] &&
            count_shard(sizing, output, block, counts).array_bytes > policy->array_bytes)
            sizing->leads[output] = false;
        raise_counts(sizing, output, block, least);
        cost_raise_counts(subgraph, output, 1, one);
    }
    for (int i = 0; i < subgraph->given_count; i++) {
        int k = subgraph->members[i];
        least[k] = max64(least[k], multiply_saturating(one[k], 2));
    }

    int64_t times = growth(sizing);
    struct shard_cost efficient = cost_of_counts(subgraph, least);
    sizing->most = (struct shard_cost){.in_bytes = max64(times * policy->bytes, efficient.in_bytes),
                                       .out_bytes = max64(times * policy->bytes, efficient.out_bytes),
                                       .array_bytes = policy->array_bytes,
                                       .flops = fmax(policy->flops, efficient.flops)};
    sizing->gpu_in_bytes = 0;
    for (int i = 0; i < ring_count(subgraph); i++) {
        int k = ring_stage(subgraph, i);
        bool is_large = sizing->job->rings[k].is_on_gpu && !policy->is_live;
        int64_t target = (is_large ? GPU_GROWTH : times) * target_bytes(sizing->job, sizing->ring_bytes[k]);
        sizing->span_bytes[k] = max64(min64(target, sizing->ring_bytes[k]), bytes_in(sizing, least, k));
        if (is_large && i < subgraph->given_count)
            sizing->gpu_in_bytes += target;
        else if (is_large)
            sizing->most.out_bytes = add_saturating(sizing->most.out_bytes, target);
    }
    sizing->most.in_bytes = add_saturating(sizing->most.in_bytes, sizing->gpu_in_bytes);
}

/* How many shards like this one, of a record each, the allowance would hold as one; perhaps none. */
static int64_t times_allowed(const struct sizing *sizing, const int64_t *counts)
{
    struct shard_cost cost = cost_of_counts(sizing->subgraph, counts);
    int64_t times = sizing->most.array_bytes / max64(cost.array_bytes, 1);
    times = min64(times, sizing->most.in_bytes / max64(cost.in_bytes, 1));
    times = min64(times, sizing->most.out_bytes / max64(cost.out_bytes, 1));
    for (int i = 0; i < ring_count(sizing->subgraph); i++) {
        int k = ring_stage(sizing->subgraph, i);
        if (bytes_in(sizing, counts, k) > 0)
            times = min64(times, sizing->span_bytes[k] / bytes_in(sizing, counts, k));
    }
    return (int64_t)fmin((double)times, sizing->most.flops / fmax(cost.flops, 1));
}

/* ---- Shards ---- */

static bool allows(const struct sizing *sizing, int output, int64_t items)
{
    int64_t counts[MOST_STAGES];
    cost_clear_counts(sizing->subgraph, counts);
    raise_counts(sizing, output, items, counts);
    return times_allowed(sizing, counts) > 0;
}

/* The most items within the allowance, up to `most`, and never less than one. */
static int64_t most_items(const struct sizing *sizing, int output, int64_t most)
{
    if (most <= 1 || allows(sizing, output, most))
        return max64(most, 1);
    int64_t low = 1, high = min64(most, sizing->most.array_bytes + 1);
    while (high - low > 1) {
        int64_t middle = low + (high - low) / 2;
        if (allows(sizing, output, middle))
            low = middle;
        else
            high = middle;
    }
    return low;
}

static void note_shard(struct sizing *sizing, const int64_t *counts, int64_t records)
{
    for (int i = 0; i < ring_count(sizing->subgraph); i++) {
        int k = ring_stage(sizing->subgraph, i);
        sizing->shard_bytes[k] = max64(sizing->shard_bytes[k], bytes_in(sizing, counts, k) * records);
    }
}

static void size_ranges(struct sizing *sizing, int output)
{
    struct job *job = sizing->job;
    struct ring *ring = &job->rings[output];
    int64_t counts[MOST_STAGES], all = range_count(ring->range);
    ring->shard_items = most_items(sizing, output, all);
    if (ring->shard_items < all && ring->shard_items > 32 * ALIGNED_ITEMS)
        ring->shard_items -= ring->shard_items % ALIGNED_ITEMS;
    struct shard_cost cost = count_shard(sizing, output, ring->shard_items, counts);
    ring->tapers = job->records == 1 && cost.in_bytes - sizing->gpu_in_bytes > job->policy.bytes &&
                   ring->shard_items < all;
    note_shard(sizing, counts, 1);
}

/* A shard of whole records holds all of each ring's range, needed or not. */
static int64_t size_records(struct sizing *sizing)
{
    const struct subgraph *subgraph = sizing->subgraph;
    const struct ring *rings = sizing->job->rings;
    int64_t counts[MOST_STAGES];
    struct range ranges[MOST_STAGES];
    subgraph_clear(subgraph, ranges);
    for (int i = 0; i < subgraph->output_count; i++)
        ranges[subgraph->outputs[i]] = rings[subgraph->outputs[i]].range;
    subgraph_spread(subgraph, ranges);
    for (int i = 0; i < subgraph->count; i++) {
        int k = subgraph->members[i];
        counts[k] = range_count(i < subgraph->given_count ? rings[k].range : ranges[k]);
    }
    int64_t records = min64(sizing->job->records, times_allowed(sizing, counts));
    if (records > 1)
        note_shard(sizing, counts, records);
    return max64(records, 1);
}

static void size_rows(struct sizing *sizing)
{
    int rows = sizing->subgraph->members[0], total = sizing->subgraph->outputs[0];
    struct ring *rings = sizing->job->rings;
    int64_t counts[MOST_STAGES];
    int64_t bytes = min64(target_bytes(sizing->job, sizing->ring_bytes[rows]), MOST_SERIAL_BYTES);
    counts[rows] = rings[total].shard_items = max64(1, bytes / rings[rows].item_bytes);
    counts[total] = divide_up(counts[rows], sizing->subgraph->stages[total].reach.step);
    note_shard(sizing, counts, 1);
}

void shard_sizes_fit(struct job *job, struct segment *segment, const int64_t *ring_bytes,
                     int64_t *shard_bytes)
{
    struct sizing sizing; /* not zeroed: it is large, and this runs for every job */
    sizing.job = job;
    sizing.subgraph = &segment->subgraph;
    sizing.ring_bytes = ring_bytes;
    sizing.shard_bytes = shard_bytes;
    if (segment->is_serial) {
        size_rows(&sizing);
        return;
    }
    find_allowance(&sizing);
    for (int i = 0; i < segment->subgraph.output_count; i++)
        size_ranges(&sizing, segment->subgraph.outputs[i]);
    segment->shard_records = job->records > 1 ? size_records(&sizing) : 1;
}
