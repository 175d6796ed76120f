#include "kernels/ops/op.h"
#include "kernels/stages/map/map.h"

static int shift_lower(struct lowering *lowering)
{
    struct ratio turns;
    uint32_t digits[3];
    if (arg_fraction_of_rate(lowering, "freq", &turns) < 0)
        return -EINVAL;
    ratio_fraction_digits(turns, digits, 3);
    lowering->signal.center_hz -= ratio_to_double(turns) * ratio_to_double(lowering->signal.rate);
    struct map_step step = {.code = MAP_SHIFT, .oscillator = {digits[0], digits[1], digits[2]}};
    return map_append_step(&lowering->program, step);
}

static const struct op_param shift_params[] = {
    {"freq", "HZ", NULL, "added to every frequency: -250k brings +250 kHz to 0"},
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
