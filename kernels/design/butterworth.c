/* Each pole of the analogue prototype, or conjugate pair of them, is moved to the band and then taken to z by
 * s = (z - 1) / (z + 1). No polynomial of a degree above 2 is ever formed, so high orders and narrow bands
 * stay accurate. */
#include "kernels/design/butterworth.h"

#include <math.h>

/* s2 s^2 + s1 s + s0 */
struct quadratic {
    double s2, s1, s0;
};

/* The coefficients of 1, 1/z and 1/z^2 in a quadratic times (1 + 1/z)^degree. */
static void bilinear(struct quadratic q, int degree, double *z)
{
    z[0] = q.s2 + q.s1 + q.s0;
    z[1] = degree == 1 ? q.s0 - q.s1 : 2 * (q.s0 - q.s2);
    z[2] = degree == 1 ? 0 : q.s2 - q.s1 + q.s0;
}

static void add_section(struct biquads *filter, struct quadratic numerator, struct quadratic denominator)
{
    int degree = denominator.s2 == 0 ? 1 : 2;
    double b[3], a[3];
    bilinear(numerator, degree, b);
    bilinear(denominator, degree, a);
    filter->sections[filter->count++] =
        (struct biquad){b[0] / a[0], b[1] / a[0], b[2] / a[0], a[1] / a[0], a[2] / a[0]};
}

/* (s - pole) (s - conj(pole)) */
static struct quadratic with_conjugate(double complex pole)
{
    return (struct quadratic){1, -2 * creal(pole), creal(pole * conj(pole))};
}

static void add_for_cutoff(struct biquads *filter, bool passes_low, double cutoff, double complex pole)
{
    if (cimag(pole) == 0)
        add_section(filter, passes_low ? (struct quadratic){.s0 = cutoff} : (struct quadratic){.s1 = 1},
                    (struct quadratic){0, 1, cutoff});
    else
        add_section(filter,
                    passes_low ? (struct quadratic){.s0 = cutoff * cutoff} : (struct quadratic){.s2 = 1},
                    with_conjugate(cutoff * pole));
}

/* A pole p becomes the two roots of s^2 - p*width*s + low*high. In a pass band the outer one is a low-pass
 * section and the inner one a high-pass section. */
static void add_for_band(struct biquads *filter, bool passes, double low, double high, double complex pole)
{
    double width = high - low, product = low * high;
    struct quadratic notch = {1, 0, product};
    if (cimag(pole) == 0) {
        add_section(filter, passes ? (struct quadratic){.s1 = width} : notch,
                    (struct quadratic){1, width, product});
        return;
    }
    double complex half = pole * width / 2, outer = half * (1 + csqrt(1 - product / (half * half)));
    add_section(filter, passes ? (struct quadratic){.s0 = width * width} : notch, with_conjugate(outer));
    add_section(filter, passes ? (struct quadratic){.s2 = 1} : notch, with_conjugate(product / outer));
}

void butterworth(struct passband band, int order, struct biquads *filter)
{
    double low = tan(M_PI / 2 * band.low), high = tan(M_PI / 2 * band.high);
    filter->count = 0;
    for (int m = 1 - order % 2; m < order; m += 2) {
        double complex pole = -cexp(I * M_PI * m / (2 * order));
        if (filter_has_two_cutoffs(band.type))
            add_for_band(filter, band.type == FILTER_BANDPASS, low, high, pole);
        else
            add_for_cutoff(filter, band.type == FILTER_LOWPASS, low, pole);
    }
}
