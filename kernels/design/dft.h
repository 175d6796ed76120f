/* The spectrum of a filter, in float64. The daemon needs nothing faster, and so links no FFT library. */
#pragma once

#include <complex.h>
#include <stdint.h>

/* Fills in the size / 2 values that a transform of `size` points needs. */
void dft_twiddles(double complex *twiddles, int64_t size);

/* In place. `size` is a power of two. */
void dft_forward(double complex *values, int64_t size, const double complex *twiddles);
