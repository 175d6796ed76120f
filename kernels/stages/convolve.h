/* Convolve: y[m] = sum_k h[k] x[m + offset - k], by overlap-save. Block b gives the reach.grid outputs from
 * b * reach.grid, out of the fft_size inputs from b * reach.grid + reach.first. The grid is anchored to
 * index 0, so an output is rounded the same way in any shard. Where filters fan out, they share the
 * block's spectrum. */
#pragma once

#include "kernels/graph/stage.h"
#include "kernels/stages/routing.h"

#define CONVOLVE_LEAST_LOG2 9 /* of fft_size */

/* A search, `correlate | power | frame | integrate`, is far larger before its sum than after. So a block can
 * instead give one item, [cell][size]: the powers of its outputs, as `frames` frames, added in order. */
struct power_sum {
    int frames; /* 0 if the stage gives its outputs as they are */
    int size;
    float scale;
    bool of_complex;
};

struct convolve {
    struct routing routing;
    int64_t responses; /* offset of the filters' spectra, divided by fft_size */
    int overlap;       /* at least taps - 1: the values at the start of a block, which wrap around */
    struct power_sum sum;
};

struct program;
struct coefficients;

/* `taps` has routing.rows filters. `rate` is in items a second, or 0 if unknown: slow signals get smaller
 * blocks, for less delay. */
int convolve_append(struct program *program, const struct coefficients *taps, struct routing routing,
                    int64_t offset, double rate);

/* Shortens the blocks to `grid` outputs. */
void convolve_set_grid(struct stage *stage, int64_t grid);

/* Makes each block one item: the sum of the powers of `frames` frames of `size` outputs, times `scale`. */
void convolve_sum_frames(struct stage *stage, int64_t frames, int64_t size, double scale);

static inline const struct convolve *convolve_of(const struct stage *stage)
{
    return (const struct convolve *)stage->parameters;
}

/* The inputs from one block to the next. */
static inline int64_t convolve_grid(const struct stage *stage)
{
    return stage->fft_size - convolve_of(stage)->overlap;
}

/* The blocks that hold a call's output, which is not empty. */
static inline struct range convolve_blocks(const struct stage_call *call)
{
    int64_t grid = call->stage->reach.grid;
    struct range blocks = {call->out_range.first / grid, divide_up(call->out_range.end, grid)};
    return blocks;
}
