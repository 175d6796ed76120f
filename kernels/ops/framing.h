/* What the operators that cut time into frames share. */
#pragma once

#include "kernels/lowering/op.h"
#include "kernels/stages/spectrum.h"

#define MOST_HOP ((int64_t)1 << 31)
#define WINDOW_HELP "boxcar, hann, hamming, blackman, blackmanharris, flattop, kaiser:BETA or @file"

/* Reads size, hop and center. Without a hop, frames overlap by half if `overlapped`, or not at all. */
int framing_read(struct lowering *lowering, int64_t most_size, bool overlapped, struct reach *frames);

/* Reads the argument window. */
int framing_window(struct lowering *lowering, int64_t size, struct coefficients *window);

/* Divides the window by its sum, so that a tone keeps its amplitude. */
int framing_normalize(struct lowering *lowering, struct coefficients *window);

/* Appends a spectrum stage and its axis `freq`. */
int framing_append_spectrum(struct lowering *lowering, struct reach frames, struct spectrum spectrum,
                            const struct coefficients *weights);

/* A plain spectrum of `size` points of the signal. */
struct spectrum framing_spectrum(const struct lowering *lowering, int64_t size, bool ascending);
