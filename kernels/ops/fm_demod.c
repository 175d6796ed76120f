#include <float.h>

#include "kernels/lowering/op.h"
#include "kernels/stages/discriminate.h"

static int fm_demod_lower(struct lowering *lowering)
{
    bool scaled = arg_given(lowering, "deviation");
    double rate_hz, deviation_hz, gain = 1;
    if (scaled) {
        if (arg_positive(lowering, "deviation", "Hz", &deviation_hz) < 0 ||
            lowering_rate(lowering, &rate_hz) < 0)
            return -EINVAL;
        gain = rate_hz / (2 * M_PI * deviation_hz);
        if (gain > FLT_MAX || gain < FLT_MIN)
            return lowering_fail(lowering, "the deviation is too far from the sample rate");
    }
    signal_detect(&lowering->signal, scaled ? UNIT_AMPLITUDE : UNIT_RADIANS);
    lowering->signal.differenced_hz = ratio_to_double(lowering->signal.rate);
    return discriminate_append(&lowering->program, gain);
}

static const struct op_param fm_demod_params[] = {
    {"deviation", "HZ", NULL, "the frequency that gives 1; without it, radians a sample"},
    {0},
};

const struct op op_fm_demod = {
    .name = "fm_demod",
    .summary = "Demodulate FM: the change of phase from one item to the next",
    .definition = "angle(x[n] * conj(x[n-1])) * fs / (2*pi*deviation)",
    .example = "fm_demod deviation=75k",
    .params = fm_demod_params,
    .lower = fm_demod_lower,
};
