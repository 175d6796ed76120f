/* FIR design by the window method, as scipy.signal.firwin and kaiserord do it. Frequencies are fractions
 * of the Nyquist frequency. */
#pragma once

#include <complex.h>

#include "base/util.h"

/* Up to two pass bands, each [low, high]. */
struct bands {
    double edges[2][2];
    int count;
};

static inline struct bands bands_lowpass(double cutoff)
{
    return (struct bands){{{0, cutoff}}, 1};
}

/* For a ripple of `attenuation_db` (8 or more) and a transition of `width`. The length may be huge. The span
 * is from the first tap to the last, before it is rounded. */
double firwin_span(double attenuation_db, double width);
double firwin_length(double attenuation_db, double width);
double firwin_beta(double attenuation_db);

/* Kaiser-windowed, with a gain of 1 in the first band. */
void firwin(struct bands bands, double beta, double complex *taps, int64_t count);
