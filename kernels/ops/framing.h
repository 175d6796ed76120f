/* What the operators that cut time into frames share. */
#pragma once

#include "kernels/lowering/op.h"
#include "kernels/stages/spectrum.h"

#define MOST_HOP ((int64_t)1 << 31)
#define WINDOW_HELP                                                                                          \
    "boxcar, hann, hamming, blackman, blackmanharris, flattop, kaiser:BETA, tukey:ALPHA or @file"
#define DETREND_PARAM                                                                                        \
    {                                                                                                        \
        "detrend", "none|constant|linear", "none", "what to take out of each frame first"                    \
    }
#define NFFT_PARAM                                                                                           \
    {                                                                                                        \
        "nfft", "N", NULL, "pad each frame with zeros to this many points"                                   \
    }

/* Reads size, hop and center. Without a hop, frames overlap by half if `overlapped`, or not at all. */
int framing_read(struct lowering *lowering, int64_t most_size, bool overlapped, struct reach *frames);

/* Reads the argument window. */
int framing_window(struct lowering *lowering, int64_t size, struct coefficients *window);

/* Fails if that is 0. */
int framing_sum(struct lowering *lowering, const struct coefficients *window, double *sum);

/* Reads the argument nfft, for frames of `size`. */
int framing_read_points(struct lowering *lowering, int64_t size, int64_t *points);

/* Divides the window by its sum, so that a tone keeps its amplitude. */
int framing_normalize(struct lowering *lowering, struct coefficients *window);

/* Appends a spectrum stage and its axis `freq`, with the argument detrend. */
int framing_append_spectrum(struct lowering *lowering, struct reach frames, struct spectrum spectrum,
                            const struct coefficients *weights);

/* A plain spectrum of `size` points of the signal. */
struct spectrum framing_spectrum(const struct lowering *lowering, int64_t size, bool ascending);
