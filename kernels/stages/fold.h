/* Fold: cuts time into *parts*, and adds up each part's items by their phase, along a new last axis:
 *
 *     y[m][cell][b] = the sum of x[n][cell] over the n of part m with floor(bins * frac(n / period)) == b.
 *
 * Or it counts those items, in one cell for each bin. A total of several parts then follows. */
#pragma once

#include "kernels/graph/stage.h"

#define MOST_FOLD_TERM ((int64_t)1 << 62) /* for `items`, and for `periods` times the bins */

struct fold {
    int64_t items, periods; /* so many items take so many periods */
    int bins;
    bool only_counts;
};

struct fold_call {
    struct fold shape;
    struct reach parts;
    struct range in_range;
};

struct program;

/* Part m is the items from ceil(m * step / per) to the start of the next. The last is whole, unless
 * `keeps_rest`. */
int fold_append(struct program *program, struct fold fold, int64_t step, int64_t per, bool keeps_rest);

static inline struct fold_call fold_call_of(const struct stage_call *call)
{
    struct fold_call fold = {*(const struct fold *)call->stage->parameters, call->stage->reach,
                             call->in_range};
    return fold;
}

PORTABLE int64_t fold_part_start(const struct fold_call *call, int64_t part)
{
    int64_t start = (int64_t)(((int128)part * call->parts.step + call->parts.per - 1) / call->parts.per);
    return min64(start, call->in_range.end);
}

/* A time in items, as a whole number and a rest that counts in 1 / (periods * bins). */
struct fold_time {
    int64_t whole, rest;
};

/* That at which a bin starts, if bins are counted on through the periods. */
PORTABLE struct fold_time fold_bin_start(const struct fold *shape, int128 bin)
{
    int64_t unit = shape->periods * shape->bins;
    int128 time = bin * shape->items;
    struct fold_time start = {(int64_t)(time / unit), (int64_t)(time % unit)};
    return start;
}

PORTABLE struct fold_time fold_add(const struct fold *shape, struct fold_time a, struct fold_time b)
{
    int64_t unit = shape->periods * shape->bins;
    bool carries = a.rest + b.rest >= unit;
    struct fold_time sum = {a.whole + b.whole + carries, a.rest + b.rest - (carries ? unit : 0)};
    return sum;
}

/* The first item that is not before that time. */
PORTABLE int64_t fold_item_from(struct fold_time time)
{
    return time.whole + (time.rest > 0);
}

/* The bin that an item is in, counted on through the periods. */
PORTABLE int128 fold_bin_of(const struct fold *shape, int64_t item)
{
    return (int128)item * (shape->periods * shape->bins) / shape->items;
}
