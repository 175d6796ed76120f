/* Transform: an FFT or its inverse along one axis of each item. An item is [outer][axis][inner]. */
#pragma once

#include "kernels/graph/stage.h"
#include "kernels/stages/bins.h"

struct transform {
    struct bins in, out; /* the side that is not a spectrum has every index, in order */
    int inner;
    bool inverse;
    /* Filled by transform_append: */
    bool windowed;
    int64_t window; /* offset of a table */
};

struct program;
struct coefficients;

/* `window` may be NULL. The inverse of a spectrum that is `real` is real too. */
int transform_append(struct program *program, struct transform transform, const struct coefficients *window,
                     bool real);

static inline const struct transform *transform_of(const struct stage *stage)
{
    return (const struct transform *)stage->parameters;
}

/* The cell at `index` of line `line`, where lines count through records, items, outer and inner. */
PORTABLE int transform_cell(struct transform transform, struct bins axis, int line, int index)
{
    return (line / transform.inner * axis.count + index) * transform.inner + line % transform.inner;
}

static inline int transform_lines(const struct stage_call *call)
{
    return (int)(call->records * range_count(call->out_range) * call->stage->in.cells /
                 transform_of(call->stage)->in.count);
}
