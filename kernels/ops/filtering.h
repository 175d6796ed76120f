/* What the filtering operators share. */
#pragma once

#include "kernels/ops/op.h"

enum filter_type {
    FILTER_LOWPASS,
    FILTER_HIGHPASS,
    FILTER_BANDPASS,
    FILTER_BANDSTOP,
};

/* Appends y[m] = sum_n taps[m*down + offset - n*up] x[n], by whichever method is cheaper. */
int filtering_append(struct lowering *lowering, const struct coefficients *taps, int64_t up, int64_t down,
                     int64_t offset);

/* Designs a filter from the arguments cutoff, width and atten, for `up` times the signal's rate. */
int filtering_design(struct lowering *lowering, enum filter_type type, int64_t up, struct coefficients *taps);

/* Reads the argument taps, which leaves no room for those three. */
int filtering_given_taps(struct lowering *lowering, struct coefficients *taps);

/* SciPy's default for changing the rate by `factor`: firwin(count, 1/factor, window=('kaiser', 5)). */
int filtering_antialias(struct lowering *lowering, int64_t count, int64_t factor, struct coefficients *taps);

void filtering_reverse(struct coefficients *taps);
void filtering_scale(struct coefficients *taps, double factor);
