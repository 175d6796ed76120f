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

/* One float of an output, whose latest frame is `frame`, where it has the index `j`. `column` is the float at
 * index 0 of frame 0. */
PORTABLE float overlap_one(const struct overlap_call *call, const float *column, int frame, int j)
{
    const struct overlap *shape = &call->shape;
    if (!shape->is_windowed)
        return column[frame * call->item_floats + j * shape->inner];
    float sum = 0, weight = 0;
    for (; j < shape->size && frame >= 0; j += shape->hop, frame--) {
        if (frame >= call->frames)
            continue;
        sum += call->window[j] * column[frame * call->item_floats + j * shape->inner];
        weight += call->window[j] * call->window[j];
    }
    return shape->gain * (weight > OVERLAP_LEAST_WEIGHT ? sum / weight : sum);
}
