/* What a designed filter passes. */
#pragma once

#include <stdbool.h>

enum filter_type {
    FILTER_LOWPASS,
    FILTER_HIGHPASS,
    FILTER_BANDPASS,
    FILTER_BANDSTOP,
};

struct passband {
    enum filter_type type;
    double low, high; /* fractions of the Nyquist frequency; equal if there is one cutoff */
};

static inline bool filter_has_two_cutoffs(enum filter_type type)
{
    return type == FILTER_BANDPASS || type == FILTER_BANDSTOP;
}
