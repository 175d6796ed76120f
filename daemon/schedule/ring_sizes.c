/* Why no job can deadlock.
 *
 * Each output of a segment moves on by itself, one item at a time if need be, whenever what it reads is there
 * and its ring has room. No move ever prevents another. So if one order of moves finishes the job within the
 * rings' sizes, every order does.
 *
 * Take the order in which the inputs arrive in time, and each item is made as soon as it can be. A reader
 * that waits for a ring has less than one item's worth in it, which the ring holds. Only a reader of several
 * rings can wait with more in one of them: for as long as its slowest branch may lag behind that ring. */
#include "daemon/schedule/ring_sizes.h"

#define MOST_SCRATCH_SHARD_BYTES (256 * MIB) /* of a scratch ring, for its writer's shards in flight */
#define HUGE_BYTES ((int64_t)1 << 54)        /* no host has it, and the rings of a job still add up */

/* Item m of a stage can be made at the time m / pace + lag, which lies within these bounds. After a sum of
 * the whole record they are infinite. */
struct lag {
    double least, most;
};

static void find_lags(const struct graph *graph, struct lag *lags)
{
    for (int k = 0; k < graph->count; k++) {
        const struct stage *stage = &graph->stages[k];
        const struct reach *reach = &stage->reach;
        double per = (double)reach->per, step = (double)reach->step;
        /* In items of a source. */
        double least = ((double)reach->last - (per - 1)) / per;
        double most = ((double)(reach->grid - 1) * step + (double)reach->last) / per;
        lags[k] = stage->source_count ? (struct lag){-INFINITY, -INFINITY}
                                      : (struct lag){1 / stage->pace, 1 / stage->pace};
        for (int i = 0; i < stage->source_count; i++) {
            int source = stage->sources[i];
            lags[k].least = fmax(lags[k].least, lags[source].least + least / graph->stages[source].pace);
            lags[k].most = fmax(lags[k].most, lags[source].most + most / graph->stages[source].pace);
        }
        if (reach_is_whole(reach))
            lags[k] = (struct lag){INFINITY, INFINITY};
    }
}

/* The most items that lie in a ring from the first that its reader still needs. The margin is for the
 * rounding of indices and of doubles. */
static int64_t waiting_items(double reader_lag, double ring_lag, double pace, double first_read)
{
    if (isinf(ring_lag))
        return ENDLESS;
    double items = (reader_lag - ring_lag) * pace - first_read;
    double margin = 2 + 1e-12 * ((fabs(reader_lag) + fabs(ring_lag)) * pace + fabs(first_read));
    return (int64_t)fmax(0, fmin(ceil(items + margin), (double)ENDLESS));
}

static int64_t bytes_of(const struct job *job, const struct ring *ring, int64_t items)
{
    return min64(multiply_saturating(items, ring->item_bytes),
                 min64(job_ring_total_bytes(job, ring), HUGE_BYTES));
}

/* The time at which the inputs have given all that a stage will ever read. */
static double last_time(const struct job *job, int stage)
{
    struct subgraph whole;
    struct range ranges[MOST_STAGES];
    double seconds = 0;
    subgraph_of_stage(&whole, &job->plan->graph, job->lengths, stage);
    subgraph_needs(&whole, stage, (struct range){0, job->lengths[stage]}, ranges);
    for (int i = 0; i < whole.given_count; i++)
        seconds = fmax(seconds, (double)ranges[whole.members[i]].end / whole.stages[whole.members[i]].pace);
    return seconds;
}

/* Raises the sizes of the rings that `output` reads, if those are several. */
static void allow_for_lags(const struct job *job, const struct subgraph *subgraph, int output,
                           struct ring_size *sizes)
{
    struct window windows[MOST_STAGES];
    struct lag lags[MOST_STAGES];
    int read_count = 0;
    subgraph_windows(subgraph, output, windows);
    for (int i = 0; i < subgraph->given_count; i++)
        read_count += windows[subgraph->members[i]].scale > 0;
    if (read_count < 2)
        return;
    find_lags(&job->plan->graph, lags);
    for (int i = 0; i < subgraph->given_count; i++) {
        int k = subgraph->members[i];
        const struct ring *ring = &job->rings[k];
        if (windows[k].scale == 0)
            continue;
        double pace = subgraph->stages[k].pace;
        /* A sum of the whole record may need all of it at once, from item 0 on. */
        int64_t items = isinf(lags[output].most)
                            ? waiting_items(last_time(job, output), lags[k].least, pace, 0)
                            : waiting_items(lags[output].most, lags[k].least, pace, windows[k].first);
        sizes[k].waiting =
            max64(sizes[k].waiting, bytes_of(job, ring, min64(items, range_count(ring->range))));
        sizes[k].least = max64(sizes[k].least, sizes[k].waiting);
    }
}

static void allow_for_segment(const struct job *job, const struct segment *segment, struct ring_size *sizes)
{
    const struct subgraph *subgraph = &segment->subgraph;
    int64_t counts[MOST_STAGES];
    cost_clear_counts(subgraph, counts);
    for (int i = 0; !segment->is_serial && i < subgraph->output_count; i++) {
        cost_raise_counts(subgraph, subgraph->outputs[i], 1, counts);
        if (subgraph->given_count > 1)
            allow_for_lags(job, subgraph, subgraph->outputs[i], sizes);
    }
    for (int i = 0; i < subgraph->given_count; i++) {
        int k = subgraph->members[i];
        /* A serial total may hold one row back until it has seen the next. */
        sizes[k].least =
            max64(sizes[k].least, bytes_of(job, &job->rings[k], segment->is_serial ? 2 : counts[k]));
    }
}

void ring_sizes_find(const struct job *job, struct ring_size *sizes)
{
    for (int k = 0; k < job->plan->graph.count; k++)
        sizes[k] = (struct ring_size){.least = job->rings[k].item_bytes};
    for (int i = 0; i < job->segment_count; i++)
        allow_for_segment(job, &job->segments[i], sizes);
}

int64_t ring_sizes_best(const struct job *job, const struct ring *ring, struct ring_size size,
                        int64_t shard_bytes)
{
    /* Shards that had to outgrow the target are slow enough for two to keep a worker busy. */
    int64_t in_flight = max64(min64(shard_bytes, job->policy.bytes) * job->policy.depth,
                              shard_bytes * (job->policy.depth / 2));
    int64_t bytes = max64(min64(in_flight + size.waiting, job_ring_total_bytes(job, ring)), size.least);
    return round_up(bytes, ring->item_bytes);
}

int64_t ring_sizes_scratch(const struct job *job, const struct ring *ring, struct ring_size size,
                           int64_t shard_bytes)
{
    int64_t bytes = size.least + min64(2 * shard_bytes * job->policy.depth, MOST_SCRATCH_SHARD_BYTES);
    return round_up(max64(1, min64(bytes, job_ring_total_bytes(job, ring))), ring->item_bytes);
}
