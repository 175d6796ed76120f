#include "kernels/design/dft.h"

#include <math.h>

/* Decimation in frequency, depth first so that the later passes stay in cache. */
static void butterflies(double complex *values, int64_t size, const double complex *twiddles, int64_t stride)
{
    int64_t half = size / 2;
    for (int64_t i = 0; i < half; i++) {
        double complex difference = values[i] - values[i + half];
        values[i] += values[i + half];
        values[i + half] = difference * twiddles[i * stride];
    }
    if (half > 1) {
        butterflies(values, half, twiddles, 2 * stride);
        butterflies(values + half, half, twiddles, 2 * stride);
    }
}

void dft_twiddles(double complex *twiddles, int64_t size)
{
    for (int64_t i = 0; i < size / 2; i++)
        twiddles[i] = cexp(-2 * M_PI * I * (double)i / (double)size);
}

void dft_forward(double complex *values, int64_t size, const double complex *twiddles)
{
    butterflies(values, size, twiddles, 1);

    for (int64_t i = 0, reversed = 0; i < size; i++) {
        if (i < reversed) {
            double complex held = values[i];
            values[i] = values[reversed];
            values[reversed] = held;
        }
        int64_t bit = size / 2;
        for (; reversed & bit; bit /= 2)
            reversed ^= bit;
        reversed |= bit;
    }
}
