#include "kernels/ops/statistics.h"

static int integrate_lower(struct lowering *lowering)
{
    int64_t window;
    enum statistic statistic;
    if (statistics_read_window(lowering, "count", 1, &window) < 0 ||
        statistics_read(lowering, &statistic) < 0)
        return -EINVAL;
    return statistics_over_time(lowering, statistic, "count", window);
}

static const struct op_param integrate_params[] = {
    {"count", "N|SECONDS|all", NULL, "items that make one output"},
    {"op", STATISTICS, "mean", "how they are combined"},
    {0},
};

const struct op op_integrate = {
    .name = "integrate",
    .summary = "Combine blocks of items into one",
    .definition = "op(x[:N//count*count].reshape(-1, count, ...), axis=1)",
    .example = "integrate count=128",
    .params = integrate_params,
    .lower = integrate_lower,
};
