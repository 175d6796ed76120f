#include "kernels/design/kaiser_sinc.h"

#include <math.h>

#include "kernels/design/firwin.h"
#include "kernels/design/window.h"

#define STEPS_A_LOBE 64

struct kaiser_sinc kaiser_sinc_design(double cutoff, double width, double attenuation_db)
{
    return (struct kaiser_sinc){cutoff, firwin_span(attenuation_db, 2 * width) / 2,
                                firwin_beta(attenuation_db)};
}

double kaiser_sinc_at(struct kaiser_sinc filter, double time)
{
    double radians = 2 * M_PI * filter.cutoff * time, share = time / filter.half_length;
    return (radians == 0 ? 1 : sin(radians) / radians) *
           window_bessel(filter.beta * filter.beta * (1 - share * share));
}

/* From 0 to `end`, by Simpson's rule. */
static double integrate(double (*function)(struct kaiser_sinc, double), struct kaiser_sinc filter, double end,
                        double lobes)
{
    int64_t steps = STEPS_A_LOBE * (int64_t)ceil(lobes);
    double step = end / (double)steps, sum = function(filter, 0) + function(filter, end);
    for (int64_t i = 1; i < steps; i++)
        sum += (i % 2 ? 4 : 2) * function(filter, (double)i * step);
    return sum * step / 3;
}

double kaiser_sinc_area(struct kaiser_sinc filter)
{
    return 2 *
           integrate(kaiser_sinc_at, filter, filter.half_length, 1 + 2 * filter.cutoff * filter.half_length);
}

/* At a frequency that turns by `radians` over half of the window. */
static double window_spectrum(struct kaiser_sinc filter, double radians)
{
    double square = filter.beta * filter.beta - radians * radians, root = sqrt(fabs(square));
    return root == 0 ? 1 : (square > 0 ? sinh(root) : sin(root)) / root;
}

/* It is an ideal filter's, smoothed by the window's spectrum; and only the main lobe of that counts. */
double kaiser_sinc_gain(struct kaiser_sinc filter, double frequency)
{
    double lobe = hypot(filter.beta, M_PI);
    double past_cutoff = 2 * M_PI * filter.half_length * (fabs(frequency) - filter.cutoff);
    if (fabs(past_cutoff) >= lobe)
        return past_cutoff < 0;
    return (1 - integrate(window_spectrum, filter, past_cutoff, 1) /
                    integrate(window_spectrum, filter, lobe, 1)) /
           2;
}
