/* Interpolate: y[m] = sum_n h(m*step/per + lead - n) x[n], for a continuous h and any ratio of rates.
 *
 * As an output moves from one input to the next, the weight of each tap follows a polynomial, and a table
 * holds those. Positions come straight from an output's index, so they cannot drift. */
#pragma once

#include "kernels/design/kaiser_sinc.h"
#include "kernels/graph/stage.h"

#define MOST_INTERPOLATED_TAPS (1 << 20)
#define INTERPOLATE_PADDING 8 /* floats after the table, for loads of whole vectors */

struct interpolate {
    /* Inputs for each output, with 128 bits of fraction. That is rounded up, and by so little that the whole
     * part of every position is exact. */
    uint64_t whole, high, low;
    int64_t lead;
    int taps, terms;
    float rim;     /* how much of their interval the first and the last tap cover */
    int64_t table; /* offset of [term][tap], from the constant term on */
};

/* Where an output falls. */
struct interpolate_place {
    int64_t first; /* the input of its first tap */
    float offset;  /* from the middle of two inputs, -1/2 to 1/2 */
};

struct program;

/* The largest `step` and `per` that a filter leaves room for. */
int64_t interpolate_most_term(struct kaiser_sinc filter);

/* It gives ceil(N * per / step) items. */
int interpolate_append(struct program *program, struct kaiser_sinc filter, int64_t step, int64_t per,
                       int64_t lead);

static inline const struct interpolate *interpolate_of(const struct stage *stage)
{
    return (const struct interpolate *)stage->parameters;
}

/* For a fraction in units of 2^-32. */
PORTABLE float interpolate_offset(uint32_t fraction)
{
    return (float)fraction * 0x1p-32F - 0.5F;
}

PORTABLE struct interpolate_place interpolate_place_of(const struct interpolate *shape, int64_t output)
{
    uint128 index = (uint64_t)output, fraction = index * shape->high + (index * shape->low >> 64);
    int64_t before = (int64_t)((uint64_t)output * shape->whole + (uint64_t)(fraction >> 64));
    struct interpolate_place place = {before + shape->lead - shape->taps / 2 + 1,
                                      interpolate_offset((uint32_t)(fraction >> 32))};
    return place;
}

/* Whether the filter reaches as far as its first tap, and as its last. */
PORTABLE bool interpolate_has_first(const struct interpolate *shape, float offset)
{
    return offset + 0.5F <= shape->rim;
}

PORTABLE bool interpolate_has_last(const struct interpolate *shape, float offset)
{
    return 0.5F - offset <= shape->rim;
}
