#include "kernels/ops/integrate.h"

int integrate_read_window(struct lowering *lowering, const char *key, int64_t *window)
{
    const char *text;
    *window = REDUCE_ALL;
    if (arg_text(lowering, key, &text) < 0)
        return -EINVAL;
    if (strcmp(text, "all") == 0 || arg_count(lowering, key, MOST_WINDOW, window) == 0)
        return 0;
    error_append(lowering->error, ", or 'all'");
    return -EINVAL;
}

int integrate_read_op(struct lowering *lowering, enum reduce_op *op)
{
    static const char *const ops[] = {
        [REDUCE_MEAN] = "mean", [REDUCE_SUM] = "sum", [REDUCE_MAX] = "max", [REDUCE_MIN] = "min", NULL};
    int index;
    if (arg_choice(lowering, "op", ops, &index) < 0)
        return -EINVAL;
    *op = (enum reduce_op)index;
    return *op == REDUCE_MAX || *op == REDUCE_MIN ? lowering_need_real(lowering, ops[index]) : 0;
}

static int integrate_lower(struct lowering *lowering)
{
    int64_t window;
    enum reduce_op op;
    if (integrate_read_window(lowering, "count", &window) < 0 || integrate_read_op(lowering, &op) < 0)
        return -EINVAL;
    return reduce_append(&lowering->program, op, window);
}

static const struct op_param integrate_params[] = {
    {"count", "N|all", NULL, "items that make one output"},
    {"op", "mean|sum|max|min", "mean", "how they are combined"},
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
