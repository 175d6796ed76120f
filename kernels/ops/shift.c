#include <complex.h>

#include "base/quantity.h"
#include "kernels/lowering/op.h"
#include "kernels/stages/polyphase.h"

#define MOST_FREQUENCIES 65536

static int tune(struct lowering *lowering, double hz, struct oscillator *oscillator)
{
    struct ratio turns;
    uint32_t digits[3];
    if (lowering_fraction_of_rate(lowering, hz, &turns) < 0)
        return -EINVAL;
    ratio_fraction_digits(turns, digits, 3);
    *oscillator = (struct oscillator){digits[0], digits[1], digits[2]};
    return 0;
}

/* Most likely the frequency of a station, in place of its distance from the centre. */
static void warn_of_aliases(struct lowering *lowering, const struct coefficients *hz)
{
    double rate_hz = ratio_to_double(lowering->signal.rate);
    for (int64_t i = 0; rate_hz > 0 && i < hz->count; i++) {
        if (fabs(creal(hz->values[i])) <= rate_hz / 2)
            continue;
        lowering_warn(lowering,
                      "%s is past half the rate, and acts as %s; a shift is the centre less the frequency "
                      "that you want",
                      quantity_text(creal(hz->values[i]), "Hz").text,
                      quantity_text(remainder(creal(hz->values[i]), rate_hz), "Hz").text);
        return;
    }
}

static int shift_lower(struct lowering *lowering)
{
    struct coefficients hz;
    if (arg_values(lowering, "freq", "Hz", MOST_FREQUENCIES, &hz) < 0)
        return lowering->error->code;
    if (hz.is_complex)
        return lowering_fail(lowering, "frequencies must be real");
    warn_of_aliases(lowering, &hz);
    if (!arg_is_list(lowering, "freq")) {
        struct map_step step = {.code = MAP_SHIFT};
        lowering->signal.center_hz -= creal(*hz.values);
        return tune(lowering, creal(*hz.values), &step.oscillator) < 0
                   ? -EINVAL
                   : map_append_step(&lowering->program, step);
    }
    struct oscillator *oscillators = polyphase_append_bank(&lowering->program, hz.count);
    if (!oscillators)
        return lowering->error->code;
    for (int64_t i = 0; i < hz.count; i++)
        if (tune(lowering, creal(hz.values[i]), &oscillators[i]) < 0)
            return -EINVAL;
    if (lowering_add_listed_axis(lowering, "shift", AXIS_HERTZ, &hz) < 0)
        return lowering->error->code;
    lowering->signal.axes[lowering->made_axis].label.is_shift = true;
    return 0;
}

static const struct op_param shift_params[] = {
    {"freq", "HZ|VALUES", NULL,
     "added to every frequency: -250k brings +250 kHz to 0. A list adds the axis `shift`"},
    NAME_PARAM("shift"),
    {0},
};

const struct op op_shift = {
    .name = "shift",
    .summary = "Move the spectrum up or down in frequency",
    .definition = "x * exp(2j*pi*freq/fs*n)",
    .example = "shift freq=-250k",
    .params = shift_params,
    .lower = shift_lower,
};
