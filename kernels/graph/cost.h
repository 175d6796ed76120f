/* What a shard of one record takes of a device's memory and time. Arrays are indexed as in subgraph.h. */
#pragma once

#include "kernels/graph/subgraph.h"

struct shard_cost {
    int64_t in_bytes, out_bytes; /* of all that is given, and of all outputs */
    /* A device has one array of the workspace for the first of those, one for the second, and two for all
     * that lies between. This is how large each must be. */
    int64_t array_bytes;
    double flops;
};

/* `counts` has the items of each stage that the shard holds. */
struct shard_cost cost_of_counts(const struct subgraph *subgraph, const int64_t *counts);
struct shard_cost cost_of_ranges(const struct subgraph *subgraph, const struct range *ranges);

void cost_clear_counts(const struct subgraph *subgraph, int64_t *counts);

/* Raises `counts` to the most that `items` consecutive items of `output` need, wherever they start. */
void cost_raise_counts(const struct subgraph *subgraph, int output, int64_t items, int64_t *counts);

/* An upper bound for a shard of just those items. */
struct shard_cost cost_of_items(const struct subgraph *subgraph, int output, int64_t items);

/* How many items of `output` are best computed together, since shorter shards would repeat work. */
int64_t cost_block(const struct subgraph *subgraph, int output);
