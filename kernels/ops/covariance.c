#include "kernels/lowering/op.h"
#include "kernels/stages/matrix.h"

static int covariance_lower(struct lowering *lowering)
{
    struct signal *signal = &lowering->signal;
    int index;
    if (arg_axis(lowering, "axis", &index) < 0)
        return -EINVAL;
    struct axis second = signal->axes[index];
    struct columns columns = {(int)second.length, (int)signal_stride(signal, index)};
    size_t letters = strlen(second.label.name);
    if (letters + 1 == AXIS_NAME_BYTES && !arg_given(lowering, "name"))
        return lowering_fail(lowering, "the name '%s' is too long to take a 2 at its end", second.label.name);
    snprintf(second.label.name + letters, AXIS_NAME_BYTES - letters, "2");

    if (signal_add_axis(signal, second, lowering->error) < 0)
        return -EINVAL;
    for (int i = signal->rank - 1; i > index + 1; i--)
        signal->axes[i] = signal->axes[i - 1];
    signal->axes[index + 1] = second;
    lowering->made_axis = index + 1;
    signal_detect(signal, signal->unit == UNIT_AMPLITUDE ? UNIT_POWER : signal->unit);
    signal->is_cross_power = true;
    return covariance_append(&lowering->program, columns);
}

static const struct op_param covariance_params[] = {
    {"axis", "AXIS", NULL, "the axis that becomes NAME and NAME2; by default, the last"},
    NAME_PARAM(NULL),
    {0},
};

const struct op op_covariance = {
    .name = "covariance",
    .summary = "Products of every pair along an axis; with `integrate`, a correlator",
    .definition = "np.einsum('...i,...j->...ij', x, conj(x)) on that axis, in its place",
    .example = "frame size=8 | covariance axis=frame | integrate count=100",
    .params = covariance_params,
    .lower = covariance_lower,
};
