/* Receivers: tunes, filters and resamples from the spectra of overlapping blocks, which all of them share.
 *
 * A receiver takes the `size` bins around its frequency, weights them by the filter's gain, and transforms
 * them back. That gives the block at the lower rate, of which all but a margin at each end is right. Its
 * frequency lies between two bins, so each bin's weight is a polynomial of that offset, from one table. */
#pragma once

#include "kernels/design/kaiser_sinc.h"
#include "kernels/stages/bins.h"
#include "kernels/stages/map.h"

#define RECEIVER_TERMS 4

struct receiver {
    int first_bin;                /* the lowest that it takes. It may be negative, since a spectrum repeats */
    float offset;                 /* of its frequency from the bin size/2 above that, -1/2 to 1/2 */
    struct oscillator oscillator; /* brings that frequency to 0, at the lower rate */
};

struct receivers {
    struct bins spectrum;
    int count;        /* for each cell of the input, along a new last axis */
    int size, margin; /* points of a block at the lower rate, and those that are dropped at each end */
    int lead;         /* outputs before the time 0 */
    /* Filled by receivers_append: */
    int64_t weights; /* offset of [term][bin], from the constant term on */
    int64_t list;    /* offset of a struct receiver for each */
};

struct program;

/* The current stage gives the spectra. `filter` is at the lower rate. Returns the receivers to fill in,
 * before any other table is made; or NULL. */
struct receiver *receivers_append(struct program *program, struct receivers shape, struct kaiser_sinc filter);

static inline const struct receivers *receivers_of(const struct stage *stage)
{
    return (const struct receivers *)stage->parameters;
}

/* The outputs that a block gives. */
PORTABLE int receivers_kept(const struct receivers *shape)
{
    return shape->size - 2 * shape->margin;
}

/* Of an oscillator at an output, in 2^-32 turns. */
PORTABLE uint32_t receivers_phase(const struct receivers *shape, struct oscillator oscillator, int64_t output)
{
    return oscillator_phase(oscillator, output) - oscillator_phase(oscillator, shape->lead);
}
