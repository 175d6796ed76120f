/* A broadcast's multiplex is (L+R)/2 + (L-R)/2 sin(2p) + a little sin(p), where p turns at 19 kHz. The pilot
 * is filtered out as a phasor, whose square gives sin(2p) with no loop to lock. */
#include "base/quantity.h"
#include "kernels/ops/composite.h"

#define LEAST_RATE_HZ 110e3 /* below it, the product with the subcarrier aliases into the audio */
#define SUBCARRIER_HZ 38e3
#define LEAST_PILOT_SHARE 5e-4 /* of the multiplex's power. The pilot's phasor has 2e-3 at the least */

/* fm_demod gives the mean frequency over one item, which weakens the subcarrier. */
static double subcarrier_gain(const struct signal *signal)
{
    double radians = M_PI * SUBCARRIER_HZ / signal->differenced_hz;
    return signal->differenced_hz >= LEAST_RATE_HZ ? sin(radians) / radians : 1;
}

static int fm_stereo_lower(struct lowering *lowering)
{
    char deemphasis[64] = "";
    double rate_hz, tau_s;
    if (arg_number(lowering, "deemphasis", "s", &tau_s) < 0 || lowering_rate(lowering, &rate_hz) < 0)
        return -EINVAL;
    if (lowering_is_complex(lowering))
        return lowering_fail(lowering, "it takes the real multiplex; put 'fm_demod' first");
    if (rate_hz < LEAST_RATE_HZ)
        return lowering_fail(lowering, "the multiplex needs a rate of at least %s, not %s",
                             quantity_text(LEAST_RATE_HZ, "Hz").text, quantity_text(rate_hz, "Hz").text);
    if (tau_s < 0 || tau_s > 0.01)
        return lowering_fail(lowering, "deemphasis must be from 0 to 10ms, such as 75us or 50us");
    if (tau_s > 0)
        snprintf(deemphasis, sizeof deemphasis, "| deemphasis tau=%.17g", tau_s);
    lowering->made_rate = ratio_make(48000, 1);
    if (composite_lower(
            lowering,
            "pilot = shift freq=-19k | fir cutoff=500 width=1k atten=80 | shift freq=19k;"
            "stereo = expr abs(pilot)**2 - %g * x**2 | moving size=20ms align=center;"
            "side = expr where(stereo > 0, %.17g * x * imag(sign(pilot)**2), 0);"
            "right = expr x - side;"
            "expr x + side | stack with=right %s | resample rate=48k cutoff=16.5k width=3k atten=70",
            LEAST_PILOT_SHARE, -2 / subcarrier_gain(&lowering->signal), deemphasis) < 0)
        return lowering->error->code;
    return lowering_add_axis(lowering, (struct axis){.label = {"channel", AXIS_INDEX, 1}, .length = 2});
}

static const struct op_param fm_stereo_params[] = {
    {"deemphasis", "SECONDS", "75us",
     "the time constant: 75us in the Americas, 50us in Europe, or 0 for none"},
    NAME_PARAM("channel"),
    {0},
};

const struct op op_fm_stereo = {
    .name = "fm_stereo",
    .summary = "Left and right at 48 kHz, from a demodulated FM broadcast",
    .definition =
        "x +- 2*x*sin(2*p) for the phase p of its pilot, de-emphasised and resampled; with no pilot, x twice",
    .example = "fm_demod deviation=75k | fm_stereo",
    .params = fm_stereo_params,
    .lower = fm_stereo_lower,
};
