/* Spectrum: weights a frame, wraps it onto fft_size points and transforms it. With a frame of fft_size
 * this is a windowed FFT; with a shorter one, it is padded; with a longer one, a polyphase filter bank.
 *
 *     y[m][cell][k] = sum_t w[t] x[s + t][cell] exp(-2j pi k (t + a) / size),  s = frame_start(m)
 *
 * where a is s if the stage is anchored (phase counts from sample 0) and 0 if not (from the frame's start).
 */
#pragma once

#include "kernels/stages/bins.h"
#include "kernels/stages/frame.h"

struct spectrum {
    struct bins bins;
    bool anchored;
    float edge_gain; /* for the bins of bins_is_edge() */
    /* Filled by spectrum_append: */
    bool weighted, complex_weights;
    int length;      /* of a frame */
    int64_t weights; /* offset of w */
};

struct coefficients;

/* `weights` has one value for each input of a frame, or is NULL for fft_size ones. */
int spectrum_append(struct program *program, struct reach reach, struct spectrum spectrum,
                    const struct coefficients *weights);

static inline const struct spectrum *spectrum_of(const struct stage *stage)
{
    return (const struct spectrum *)stage->parameters;
}
