#include "kernels/graph/cost.h"

#include "kernels/graph/walk.h"

#define LONG_BLOCK 65536
#define AMORTIZED 8 /* times the cost of one item */

static int64_t bytes_of(const struct subgraph *subgraph, const int64_t *counts, int stage)
{
    return multiply_saturating(counts[stage], item_bytes(subgraph->stages[stage].out));
}

struct shard_cost cost_of_counts(const struct subgraph *subgraph, const int64_t *counts)
{
    struct shard_cost cost = {0};
    int64_t largest = 0;
    for (int i = 0; i < subgraph->count; i++) {
        int k = subgraph->members[i];
        const struct stage *stage = &subgraph->stages[k];
        largest = max64(largest, bytes_of(subgraph, counts, k));
        if (i >= subgraph->given_count && stage->holds_edges)
            largest = max64(largest,
                            multiply_saturating(reach_span(&stage->reach, counts[k]), item_bytes(stage->in)));
        if (i < subgraph->given_count)
            cost.in_bytes = add_saturating(cost.in_bytes, bytes_of(subgraph, counts, k));
        else
            cost.flops +=
                (double)round_up(counts[k], stage->reach.grid) * (double)stage->out.cells * stage->flops;
    }
    for (int i = 0; i < subgraph->output_count; i++)
        cost.out_bytes = add_saturating(cost.out_bytes, bytes_of(subgraph, counts, subgraph->outputs[i]));
    int64_t between = multiply_saturating(largest, max64(2, walk_most_areas(subgraph, counts)));
    cost.array_bytes = max64(divide_up(between, 2), max64(cost.in_bytes, cost.out_bytes));
    return cost;
}

struct shard_cost cost_of_ranges(const struct subgraph *subgraph, const struct range *ranges)
{
    int64_t counts[MOST_STAGES];
    for (int i = 0; i < subgraph->count; i++)
        counts[subgraph->members[i]] = range_count(ranges[subgraph->members[i]]);
    return cost_of_counts(subgraph, counts);
}

void cost_clear_counts(const struct subgraph *subgraph, int64_t *counts)
{
    for (int i = 0; i < subgraph->count; i++)
        counts[subgraph->members[i]] = 0;
}

/* The most items in the windows of `items` consecutive outputs. The margin is for the rounding of doubles. */
static int64_t items_in_windows(struct window window, int64_t items)
{
    double width = (double)(items - 1) * window.scale + window.last - window.first;
    double margin = 1e-12 * (width + fabs(window.first) + fabs(window.last));
    return (int64_t)fmax(0, fmin(floor(width + margin) + 1, (double)ENDLESS));
}

/* A stage with one reader holds just what that reaches. Where branches meet, only their windows tell how far
 * apart they read. */
void cost_raise_counts(const struct subgraph *subgraph, int output, int64_t items, int64_t *counts)
{
    int64_t needed[MOST_STAGES];
    struct window windows[MOST_STAGES];
    bool has_windows = false;
    cost_clear_counts(subgraph, needed);
    needed[output] = items;
    for (int i = subgraph->count - 1; i >= 0; i--) {
        int k = subgraph->members[i];
        const struct stage *stage = &subgraph->stages[k];
        needed[k] = min64(needed[k], subgraph->lengths[k]);
        counts[k] = max64(counts[k], needed[k]);
        for (int j = 0; i >= subgraph->given_count && needed[k] > 0 && j < stage->source_count; j++) {
            int source = stage->sources[j];
            if (needed[source] == 0) {
                needed[source] = reach_span(&stage->reach, needed[k]);
                continue;
            }
            if (!has_windows)
                subgraph_windows(subgraph, output, windows);
            has_windows = true;
            needed[source] = items_in_windows(windows[source], items);
        }
    }
}

struct shard_cost cost_of_items(const struct subgraph *subgraph, int output, int64_t items)
{
    int64_t counts[MOST_STAGES];
    cost_clear_counts(subgraph, counts);
    cost_raise_counts(subgraph, output, items, counts);
    return cost_of_counts(subgraph, counts);
}

/* The most items of `output` that one more given item can settle. */
static int64_t largest_burst(const struct subgraph *subgraph, int output)
{
    int64_t bursts[MOST_STAGES];
    for (int i = 0; i < subgraph->count; i++) {
        int k = subgraph->members[i];
        const struct stage *stage = &subgraph->stages[k];
        bursts[k] = 1;
        for (int j = 0; i >= subgraph->given_count && j < stage->source_count; j++) {
            struct reach rounded_up = {.step = stage->reach.step, .per = stage->reach.per};
            rounded_up.bias = rounded_up.step - 1;
            int64_t burst = reach_length(&rounded_up, bursts[stage->sources[j]]);
            bursts[k] = max64(bursts[k], min64(round_up(burst, stage->reach.grid), ENDLESS));
        }
    }
    return min64(bursts[output], ENDLESS);
}

/* A burst may be very long and yet share little work, as where one item is repeated. */
int64_t cost_block(const struct subgraph *subgraph, int output)
{
    int64_t block = largest_burst(subgraph, output);
    if (block <= LONG_BLOCK)
        return block;
    struct shard_cost one = cost_of_items(subgraph, output, 1);
    for (; block > LONG_BLOCK; block /= 2) {
        struct shard_cost half = cost_of_items(subgraph, output, block / 2);
        if (half.flops < AMORTIZED * one.flops || half.array_bytes / AMORTIZED < one.array_bytes)
            break;
    }
    return block;
}
