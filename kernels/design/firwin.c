#include "kernels/design/firwin.h"

#include <math.h>

#include "kernels/design/window.h"

/* Kaiser's empirical formulas. */

double firwin_span(double attenuation_db, double width)
{
    return (attenuation_db - 7.95) / 2.285 / (M_PI * width);
}

double firwin_length(double attenuation_db, double width)
{
    return ceil(firwin_span(attenuation_db, width) + 1);
}

double firwin_beta(double attenuation_db)
{
    if (attenuation_db > 50)
        return 0.1102 * (attenuation_db - 8.7);
    return attenuation_db > 21 ? 0.5842 * pow(attenuation_db - 21, 0.4) + 0.07886 * (attenuation_db - 21) : 0;
}

/* The impulse response of an ideal low-pass filter. */
static double ideal(double cutoff, double time)
{
    return time == 0 ? cutoff : sin(M_PI * cutoff * time) / (M_PI * time);
}

void firwin(struct bands bands, double beta, double complex *taps, int64_t count)
{
    double low = bands.edges[0][0], high = bands.edges[0][1];
    double unity_at = low == 0 ? 0 : high == 1 ? 1 : (low + high) / 2;
    double gain = 0;
    window_kaiser(beta, taps, count);
    for (int64_t n = 0; n < count; n++) {
        double time = (double)n - (double)(count - 1) / 2, response = 0;
        for (int band = 0; band < bands.count; band++)
            response += ideal(bands.edges[band][1], time) - ideal(bands.edges[band][0], time);
        taps[n] *= response;
        gain += creal(taps[n]) * cos(M_PI * time * unity_at);
    }
    for (int64_t n = 0; n < count; n++)
        taps[n] /= gain;
}
