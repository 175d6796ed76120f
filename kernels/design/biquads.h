/* Recursive filters as cascades of second-order sections, and their impulse responses in float64. */
#pragma once

#include <complex.h>

#include "base/util.h"

#define MOST_BIQUADS 32

/* (b0 + b1/z + b2/z^2) / (1 + a1/z + a2/z^2) */
struct biquad {
    double b0, b1, b2, a1, a2;
};

struct biquads {
    struct biquad sections[MOST_BIQUADS];
    int count;
};

/* The distance of the outermost pole from 0. The filter is stable if that is below 1. */
double biquads_radius(const struct biquads *filter);

/* As S.sosfilt, in place, on real values. */
void biquads_apply(const struct biquads *filter, double complex *values, int64_t count);

/* A number of samples after which less than about 2^-40 of sum(abs(h)) is left, or -1 if it is not found by
 * `most`. The time that this takes is in proportion. */
int64_t biquads_horizon(const struct biquads *filter, int64_t most);
