#include "kernels/ops/op.h"
#include "kernels/stages/gather/gather.h"

static int reduce_lower(struct lowering *lowering)
{
    static const char *const ops[] = {
        [REDUCE_MEAN] = "mean", [REDUCE_SUM] = "sum", [REDUCE_MAX] = "max", [REDUCE_MIN] = "min", NULL};
    struct signal *signal = &lowering->signal;
    int which, op;
    if (arg_axis(lowering, "axis", &which) < 0 || arg_choice(lowering, "op", ops, &op) < 0 ||
        ((op == REDUCE_MAX || op == REDUCE_MIN) && lowering_need_real(lowering, ops[op]) < 0))
        return -EINVAL;
    int64_t length = signal->axes[which].length, stride = signal_stride(signal, which);
    signal_remove_axis(signal, which);
    return gather_append_reduction(&lowering->program, length, stride, (enum reduce_op)op);
}

static const struct op_param reduce_params[] = {
    {"axis", "NAME", NULL, "the axis to combine and drop; by default, the last"},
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
