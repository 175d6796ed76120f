/* Take: y[row][j][i] = x[row][indices[j]][i], or 0 where an index is TAKE_ZERO. It picks, reorders or pads
 * along one axis. */
#pragma once

#include "kernels/graph/stage.h"

#define TAKE_ZERO (-1)

struct take {
    int length, count; /* of the axis, before and after */
    int inner;         /* floats from one index to the next */
    int64_t indices;   /* offset of their table */
};

struct program;

/* For an axis of `length`, with `stride` cells from one index to the next. Returns the `count` indices to
 * fill in, before any other table is made; or NULL. */
int32_t *take_append(struct program *program, int64_t length, int64_t stride, int64_t count);

static inline const struct take *take_of(const struct stage *stage)
{
    return (const struct take *)stage->parameters;
}

static inline const int32_t *take_indices(const struct stage_call *call)
{
    return (const int32_t *)(call->tables + take_of(call->stage)->indices);
}

static inline int64_t take_rows(const struct stage_call *call)
{
    const struct take *take = take_of(call->stage);
    return call->records * range_count(call->out_range) * item_floats(call->stage->in) / take->length /
           take->inner;
}
