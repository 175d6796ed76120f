/* Delay and sum: y[n][b] = sum_a sum_k w[b][a][k] x[n + starts[b][a] + k][a], along one axis of each item.
 * Whole delays have one tap, and no weights. Both devices first give each float of an item a row of its own,
 * along time, so that every term is a run of memory. */
#pragma once

#include "kernels/graph/stage.h"

struct delay_sum {
    int elements, beams; /* the axis's length, before and after */
    int inner;           /* floats from one of its indices to the next */
    int taps;
    int64_t starts;  /* offset of a table of int32_t, which count from the reach's first item */
    int64_t weights; /* offset of w, if there are several taps */
};

struct program;
struct coefficients;

/* `delays` are whole, and those of each term's first tap, as [beam][element]. `shape.inner` is in cells.
 * `weights` is NULL for one tap. */
int delay_sum_append(struct program *program, struct delay_sum shape, const struct coefficients *delays,
                     const struct coefficients *weights);

static inline const struct delay_sum *delay_sum_of(const struct stage *stage)
{
    return (const struct delay_sum *)stage->parameters;
}

/* The place in the call's input that its first output reads with a start of 0. */
static inline int64_t delay_sum_origin(const struct stage_call *call)
{
    return call->out_range.first + call->stage->reach.first - call->in_range.first;
}

/* The float of an input item that is element 0 for a float of an output item. */
PORTABLE int delay_sum_source(const struct delay_sum *shape, int output)
{
    return output / shape->inner / shape->beams * shape->elements * shape->inner + output % shape->inner;
}

/* Where the terms of a float of an output item start in the tables. */
PORTABLE int delay_sum_first_term(const struct delay_sum *shape, int output)
{
    return output / shape->inner % shape->beams * shape->elements;
}
