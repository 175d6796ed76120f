/* Overlap: lays the frames along an axis back into time, which undoes frame.h. With a window w,
 *
 *     y[n] = gain * sum_m w[j] x[m][j] / sum_m w[j]^2,  j = n + pad - m*hop,
 *
 * over the frames that exist. As in SciPy, it does not divide by a sum that is next to nothing. */
#pragma once

#include "kernels/graph/stage.h"

#define OVERLAP_LEAST_WEIGHT 1e-10F

struct overlap {
    int size, hop, pad;
    int length; /* of the axis, which may go on past `size` */
    int inner;  /* floats from one of its indices to the next */
    float gain;
    /* Filled by overlap_append: */
    bool is_windowed;
    int64_t window; /* offset of a table */
};

/* A call, with its outputs counted from the start of its first frame. */
struct overlap_call {
    struct overlap shape;
    const float *in, *window;
    int frames, outputs;
    int first; /* output */
    int item_floats;
};

struct program;
struct coefficients;

/* `overlap.inner` is in cells. Without a window, frames must lie end to end. */
int overlap_append(struct program *program, struct overlap overlap, const struct coefficients *window);

struct overlap_call overlap_call_of(const struct stage_call *call);

/* What a windowed sum is multiplied by, given the sum of the window's squares. */
PORTABLE float overlap_scale(const struct overlap *shape, float weight)
{
    return weight > OVERLAP_LEAST_WEIGHT ? shape->gain / weight : shape->gain;
}
