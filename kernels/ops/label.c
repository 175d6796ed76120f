#include "kernels/lowering/op.h"

static int set_unit(struct lowering *lowering)
{
    const char *name;
    if (arg_text(lowering, "unit", &name) < 0 ||
        signal_unit_parse(name, &lowering->signal.unit, lowering->error) < 0)
        return -EINVAL;
    lowering->signal.is_cross_power |= lowering_is_complex(lowering);
    if (lowering_is_complex(lowering) && lowering->signal.unit != UNIT_AMPLITUDE &&
        !signal_holds_power(&lowering->signal))
        return lowering_fail(lowering,
                             "complex values are amplitude or power; put 'magnitude' or 'real' first");
    return 0;
}

static int label_lower(struct lowering *lowering)
{
    bool renames = arg_given(lowering, "name");
    if (!renames && (arg_given(lowering, "axis") || !arg_given(lowering, "unit")))
        return lowering_fail(lowering, "give name=WORD to rename an axis, or unit=UNIT");
    if (renames && arg_axis(lowering, "axis", &lowering->made_axis) < 0)
        return -EINVAL;
    return arg_given(lowering, "unit") ? set_unit(lowering) : 0;
}

static const struct op_param label_params[] = {
    {"axis", "AXIS", NULL, "the axis to rename; by default, the last"},
    {"name", "WORD", NULL, "its new name"},
    {"unit", "UNIT", NULL, "what the values are: amplitude, power, power/Hz, dB or rad"},
    {0},
};

const struct op op_label = {
    .name = "label",
    .summary = "Rename an axis, or say what unit the values have",
    .definition = "x",
    .example = "expr abs(x)**2 + 1 | label unit=power | db",
    .params = label_params,
    .lower = label_lower,
};
