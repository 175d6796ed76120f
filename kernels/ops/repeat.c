#include "kernels/stages/repeat.h"
#include "kernels/ops/statistics.h"

static int repeat_lower(struct lowering *lowering)
{
    int64_t count;
    if (arg_count(lowering, "count", MOST_WINDOW, &count) < 0)
        return -EINVAL;
    return repeat_append(&lowering->program, count);
}

static const struct op_param repeat_params[] = {
    {"count", "N", NULL, "copies of each item"},
    {0},
};

const struct op op_repeat = {
    .name = "repeat",
    .summary = "Repeat each item, which brings a sum back to the rate that it came from",
    .definition = "np.repeat(x, count, axis=0)",
    .example = "integrate count=100 | repeat count=100",
    .params = repeat_params,
    .lower = repeat_lower,
};
