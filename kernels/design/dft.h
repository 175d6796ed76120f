/* The spectrum of a filter, in float64. The daemon needs nothing faster, and so links no FFT library. */
#pragma once

#include <complex.h>
#include <stdint.h>

/* In place. `size` is a power of two, and `twiddles` is room for half as many values. */
void dft_forward(double complex *values, int64_t size, double complex *twiddles);
