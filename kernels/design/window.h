/* Windows, as scipy.signal.get_window gives them. */
#pragma once

#include <complex.h>

#include "base/error.h"

/* Fills `values` with the periodic window `name`: hann, kaiser:8 and so on. */
int window_periodic(const char *name, double complex *values, int64_t count, struct error *error);

/* A symmetric Kaiser window. */
void window_kaiser(double beta, double complex *values, int64_t count);

/* The modified Bessel function I0(sqrt(square)), by its power series. That goes on smoothly below 0. */
double window_bessel(double square);
