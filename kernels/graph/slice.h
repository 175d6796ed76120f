/* Consecutive stages applied to a record of one length: the geometry of a shard. */
#pragma once

#include "kernels/graph/stage.h"

#define MOST_STAGES 96

struct slice {
    const struct stage *stages;
    const int64_t *lengths; /* lengths[k] items enter stages[k], and lengths[count] leave; or ENDLESS */
    int count;
};

/* Upper bounds for a shard of one record. */
struct shard_cost {
    int64_t in_items;
    int64_t in_bytes, out_bytes;
    int64_t largest_bytes; /* of any one array, those two included */
    double flops;
};

/* Fills `lengths` (count + 1 of them) for a record of `length` items, or ENDLESS. */
struct slice slice_make(const struct stage *stages, int count, int64_t length, int64_t *lengths);

/* The stages [first, end) of `slice`. */
struct slice slice_part(struct slice slice, int first, int end);

/* ranges[k] is what enters stage k, and ranges[count] is `output`. */
void slice_ranges(struct slice slice, struct range output, struct range *ranges);
struct range slice_input(struct slice slice, struct range output);

/* How many outputs are settled by the first `inputs` items. */
int64_t slice_settled(struct slice slice, int64_t inputs);

/* The most outputs that one more input can settle: a block. A shorter shard repeats work. */
int64_t slice_block(struct slice slice);

/* How far past its own time an output reads, at worst, in input items. */
int64_t slice_look_ahead(struct slice slice);

struct shard_cost slice_cost(struct slice slice, int64_t outputs);

/* Output items for each input item. */
double slice_ratio(struct slice slice);
