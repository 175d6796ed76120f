#include <complex.h>

#include "base/quantity.h"
#include "kernels/ops/composite.h"

#define ATTENUATION_DB 80
#define TRANSITION_SHARE 0.25 /* of the band, if there is room for it */

static int ssb_demod_lower(struct lowering *lowering)
{
    struct coefficients band;
    double rate_hz;
    int is_lower;
    if (arg_choice(lowering, "side", (const char *const[]){"usb", "lsb", NULL}, &is_lower) < 0 ||
        arg_values(lowering, "band", "Hz", MOST_TAPS, &band) < 0 || lowering_rate(lowering, &rate_hz) < 0)
        return lowering->error->code;
    if (!lowering_is_complex(lowering))
        return lowering_fail(lowering, "real input has no sidebands to tell apart; put 'tune' first");
    double low_hz = creal(band.values[0]), high_hz = creal(band.values[band.count - 1]);
    if (band.count != 2 || band.is_complex || low_hz <= 0 || low_hz >= high_hz || high_hz >= rate_hz / 2)
        return lowering_fail(lowering,
                             "band must be LOW,HIGH, ascending, above 0 and below half the rate, %s",
                             quantity_text(rate_hz / 2, "Hz").text);

    double width_hz = fmin(TRANSITION_SHARE * (high_hz - low_hz), 2 * fmin(low_hz, rate_hz / 2 - high_hz));
    double middle_hz = (is_lower ? -1 : 1) * (low_hz + high_hz) / 2;
    signal_detect(&lowering->signal, UNIT_AMPLITUDE);
    return composite_lower(
        lowering, "shift freq=%.15g | fir cutoff=%.15g width=%.15g atten=%d | shift freq=%.15g | real",
        -middle_hz, (high_hz - low_hz + width_hz) / 2, width_hz, ATTENUATION_DB, middle_hz);
}

static const struct op_param ssb_demod_params[] = {
    {"side", "usb|lsb", "usb", "the sideband above 0 Hz, or the one below"},
    {"band", "HZ,HZ", "300,2700", "the audio to keep; a narrow one such as 600,800 serves CW"},
    {0},
};

const struct op op_ssb_demod = {
    .name = "ssb_demod",
    .summary = "Demodulate single sideband or CW, with the carrier at 0 Hz",
    .definition = "the real part of x, once all but that band of the sideband is filtered out",
    .example = "tune freq=100k rate=12k | ssb_demod side=lsb",
    .params = ssb_demod_params,
    .lower = ssb_demod_lower,
};
