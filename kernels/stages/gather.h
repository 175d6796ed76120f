/* Gather: cuts an item into rows, keeps a span of each, and combines the floats of the span that are `width`
 * apart: y[row][j] = op(x[row][first + j : first + span : width]) / divisor. If span == width, it copies.
 *
 * A long axis is reduced by a tree of such stages, so no float32 sum has more than REDUCE_BLOCK terms. Since
 * the terms are strided, neighbouring outputs read neighbouring floats, whichever axis it is. */
#pragma once

#include "kernels/stages/reduce.h"

/* In floats. */
struct gather {
    int row, first, span, width;
    enum reduce_op op;
    float divisor;
};

/* Both act on an axis of `length`, with `stride` cells from one index to the next. */
int gather_append_slice(struct program *program, int64_t length, int64_t stride, struct range kept);
int gather_append_reduction(struct program *program, int64_t length, int64_t stride, enum reduce_op op);

static inline const struct gather *gather_of(const struct stage *stage)
{
    return (const struct gather *)stage->parameters;
}

static inline int64_t gather_rows(const struct stage_call *call)
{
    return call->records * range_count(call->out_range) * item_floats(call->stage->in) /
           gather_of(call->stage)->row;
}

/* The group of moments that starts at output j of the row at `row`. */
PORTABLE void gather_moments(struct gather gather, const float *row, int j, float *out)
{
    moments_combine(row + gather.first + j, (gather.span - j - 1) / gather.width + 1, gather.width, out);
}

/* Output j of the row at `row`, for any other op. */
PORTABLE float gather_one(struct gather gather, const float *row, int j)
{
    float total = row[gather.first + j];
    for (int at = j + gather.width; at < gather.span; at += gather.width) {
        float value = row[gather.first + at];
        total = REDUCE_COMBINE(gather.op, total, value);
    }
    return gather.divisor == 1 ? total : total / gather.divisor;
}
