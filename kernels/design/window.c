#include "kernels/design/window.h"

#include <math.h>
#include <string.h>

#include "base/quantity.h"
#include "base/suggest.h"

#define KAISER "kaiser:"
#define TUKEY "tukey:"
#define MOST_BETA 100

/* w[n] = sum_k (-1)^k a[k] cos(2 pi k n / count) */
static const struct {
    const char *name;
    double terms[5];
} cosine_sums[] = {
    {"boxcar", {1}},
    {"hann", {0.5, 0.5}},
    {"hamming", {0.54, 0.46}},
    {"blackman", {0.42, 0.5, 0.08}},
    {"blackmanharris", {0.35875, 0.48829, 0.14128, 0.01168}},
    {"flattop", {0.21557895, 0.41663158, 0.277263158, 0.083578947, 0.006947368}},
};

double window_bessel(double square)
{
    double sum = 1, term = 1;
    for (int k = 1; fabs(term) > fabs(sum) * 1e-17; k++) {
        term *= square / (4.0 * k * k);
        sum += term;
    }
    return sum;
}

static double bessel_i0(double x)
{
    return window_bessel(x * x);
}

/* The first `count` values of the symmetric window whose last index is `last`. */
static void kaiser(double beta, double complex *values, int64_t count, int64_t last)
{
    double peak = bessel_i0(beta);
    for (int64_t n = 0; n < count; n++) {
        double from_centre = count == 1 ? 0 : (double)(2 * n - last) / (double)last;
        values[n] =
            2 * n > last ? values[last - n] : bessel_i0(beta * sqrt(1 - from_centre * from_centre)) / peak;
    }
}

void window_kaiser(double beta, double complex *values, int64_t count)
{
    kaiser(beta, values, count, count - 1);
}

static void cosine_sum(const double *terms, double complex *values, int64_t count)
{
    for (int64_t n = 0; n < count; n++) {
        double sum = terms[0];
        for (int k = 1; k < 5 && terms[k] != 0; k++)
            sum += (k % 2 ? -terms[k] : terms[k]) * cos(2 * M_PI * k * (double)n / (double)count);
        values[n] = count == 1 ? 1 : sum;
    }
}

/* Flat, but for a share `alpha` at the two ends that is a Hann window. */
static void tukey(double alpha, double complex *values, int64_t count)
{
    for (int64_t n = 0; n < count; n++) {
        double from_end = (double)min64(n, count - n) / (double)count;
        values[n] = count == 1 || from_end >= alpha / 2 ? 1 : (1 - cos(2 * M_PI * from_end / alpha)) / 2;
    }
}

int window_periodic(const char *name, double complex *values, int64_t count, struct error *error)
{
    if (strncmp(name, TUKEY, strlen(TUKEY)) == 0) {
        double alpha;
        if (quantity_parse(name + strlen(TUKEY), "", &alpha, error) < 0 || alpha < 0 || alpha > 1)
            return error_set(error, -EINVAL, "tukey:ALPHA takes a number from 0 to 1");
        tukey(alpha, values, count);
        return 0;
    }
    if (strncmp(name, KAISER, strlen(KAISER)) == 0) {
        double beta;
        if (quantity_parse(name + strlen(KAISER), "", &beta, error) < 0 || beta < 0 || beta > MOST_BETA)
            return error_set(error, -EINVAL, "kaiser:BETA takes a number from 0 to %d", MOST_BETA);
        kaiser(beta, values, count, count);
        return 0;
    }
    struct suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < ARRAY_LENGTH(cosine_sums); i++) {
        if (strcmp(name, cosine_sums[i].name) == 0) {
            cosine_sum(cosine_sums[i].terms, values, count);
            return 0;
        }
        suggestion_offer(&suggestion, cosine_sums[i].name);
    }
    suggestion_offer(&suggestion, KAISER "8");
    suggestion_offer(&suggestion, TUKEY "0.5");
    error_format(error, -EINVAL, "unknown window '%.40s'", name);
    return suggestion_append(&suggestion, error);
}
