#include "kernels/ops/statistics.h"

static int reduce_lower(struct lowering *lowering)
{
    enum statistic statistic;
    int axis;
    if (arg_axis(lowering, "axis", &axis) < 0 || statistics_read(lowering, &statistic) < 0)
        return -EINVAL;
    return statistics_along_axis(lowering, statistic, axis);
}

static const struct op_param reduce_params[] = {
    {"axis", "AXIS", NULL, "the axis to combine and drop; by default, the last"},
    {"op", STATISTICS, "mean", "how its cells are combined"},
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
