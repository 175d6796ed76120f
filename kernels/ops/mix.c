#include <inttypes.h>

#include "kernels/lowering/op.h"
#include "kernels/stages/matrix.h"

static int check_length(struct lowering *lowering, int64_t length, const char *what, int index)
{
    const struct axis *axis = &lowering->signal.axes[index];
    if (length == axis->length)
        return 0;
    return lowering_fail(lowering,
                         "the weights have %" PRId64 " %s, but the axis '%s' has %" PRId64 " values", length,
                         what, axis->label.name, axis->length);
}

/* Reads per, which gives each index of another axis its own set of weights. */
static int choose_sets(struct lowering *lowering, int mixed, struct shape shape, struct mixing *mixing)
{
    const struct signal *signal = &lowering->signal;
    int per;
    if (!arg_given(lowering, "per"))
        return shape.rank <= 2
                   ? 0
                   : lowering_fail(lowering, "weights of more than [outputs, inputs] need per=AXIS");
    if (arg_axis(lowering, "per", &per) < 0)
        return -EINVAL;
    if (per == mixed)
        return lowering_fail(lowering, "per must name another axis than the one that is mixed");
    if (shape.rank != 3)
        return lowering_fail(lowering, "with per, the weights must be [outputs, inputs, %s]",
                             signal->axes[per].label.name);
    mixing->sets = (int)signal->axes[per].length;
    mixing->set_stride = (int)(signal_stride(signal, per) / (per < mixed ? signal->axes[mixed].length : 1));
    return check_length(lowering, shape.lengths[2], "sets", per);
}

static int mix_lower(struct lowering *lowering)
{
    struct coefficients weights;
    struct shape shape;
    int index;
    if (arg_axis(lowering, "axis", &index) < 0 ||
        arg_array(lowering, "weights", "", MOST_MIX_WEIGHTS, &weights, &shape) < 0)
        return lowering->error->code;
    if (shape.rank == 1)
        shape = (struct shape){2, {1, weights.count}};

    struct axis *axis = &lowering->signal.axes[index];
    struct mixing mixing = {.in = {(int)axis->length, (int)signal_stride(&lowering->signal, index)},
                            .outputs = (int)shape.lengths[0],
                            .sets = 1,
                            .set_stride = 1};
    if (choose_sets(lowering, index, shape, &mixing) < 0 ||
        check_length(lowering, shape.lengths[1], "columns", index) < 0)
        return -EINVAL;

    struct axis mixed = {.label = {.unit = AXIS_INDEX, .step = 1}, .length = mixing.outputs};
    snprintf(mixed.label.name, sizeof mixed.label.name, "%s", axis->label.name);
    *axis = mixed;
    lowering->made_axis = index;
    return mix_append(&lowering->program, mixing, &weights);
}

static const struct op_param mix_params[] = {
    {"weights", "VALUES", NULL, "[outputs, inputs], or a single row"},
    {"axis", "AXIS", NULL, "the axis to mix; by default, the last"},
    {"per", "AXIS", NULL, "another axis, whose index k takes weights[:, :, k]"},
    {"name", "WORD", NULL, "what the mixed axis is called; by default, as before"},
    {0},
};

const struct op op_mix = {
    .name = "mix",
    .summary = "Weighted sums along an axis, such as beams from antennas",
    .definition = "np.einsum('ba,...a->...b', weights, x) on that axis, in its place",
    .example = "frame size=4 | mix weights=1,1j,-1,-1j axis=frame",
    .params = mix_params,
    .lower = mix_lower,
};
