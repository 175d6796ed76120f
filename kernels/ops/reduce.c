#include "kernels/ops/integrate.h"
#include "kernels/stages/gather.h"

static int reduce_lower(struct lowering *lowering)
{
    struct signal *signal = &lowering->signal;
    enum reduce_op op;
    int which;
    if (arg_axis(lowering, "axis", &which) < 0 || integrate_read_op(lowering, &op) < 0)
        return -EINVAL;
    int64_t length = signal->axes[which].length, stride = signal_stride(signal, which);
    signal_remove_axis(signal, which);
    return gather_append_reduction(&lowering->program, length, stride, op);
}

static const struct op_param reduce_params[] = {
    {"axis", "AXIS", NULL, "the axis to combine and drop; by default, the last"},
    {"op", "mean|sum|max|min", "mean", "how its cells are combined"},
    {0},
};

const struct op op_reduce = {
    .name = "reduce",
    .summary = "Combine the cells along an axis into one",
    .definition = "op(x, axis)",
    .example = "psd size=256 average=10 | reduce axis=freq op=max",
    .params = reduce_params,
    .lower = reduce_lower,
};
