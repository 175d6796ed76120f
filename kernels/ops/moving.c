#include "kernels/stages/moving.h"
#include "kernels/ops/filtering.h"
#include "kernels/stages/median.h"
#include "kernels/stages/take.h"

/* Gives the argument axis the neighbours that lie past its ends, so that every window is whole. */
static int pad_axis(struct lowering *lowering, struct windows *windows)
{
    int axis;
    if (arg_refuse_with(lowering, "align", "axis") < 0 || arg_refuse_with(lowering, "edge", "axis") < 0 ||
        arg_axis(lowering, "axis", &axis) < 0)
        return -EINVAL;
    struct line line = signal_line(&lowering->signal, axis);
    *windows = (struct windows){windows->size, line.length + windows->size - 1, line.length, line.stride};
    int32_t *indices = take_append(&lowering->program, line.length, line.stride, windows->length);
    if (!indices)
        return lowering->error->code;
    for (int i = 0; i < windows->length; i++)
        indices[i] = (int32_t)clamp64(line_wrap(line, i - windows->size / 2), 0, line.length - 1);
    return 0;
}

static int moving_lower(struct lowering *lowering)
{
    static const char *const names[] = {"mean", "max", "min", "median", NULL};
    static const enum reduce_op ops[] = {REDUCE_MEAN, REDUCE_MAX, REDUCE_MIN};
    bool is_along_axis = arg_given(lowering, "axis");
    int op, centred;
    int64_t size;
    if (arg_choice(lowering, "op", names, &op) < 0 ||
        (op > 0 && lowering_need_real(lowering, names[op]) < 0) ||
        arg_choice(lowering, "align", (const char *const[]){"causal", "center", NULL}, &centred) < 0)
        return -EINVAL;
    bool is_median = op == ARRAY_LENGTH(ops);
    int64_t most = is_median ? MOST_MOVING_MEDIAN : MOST_MOVING_SIZE;
    if ((is_along_axis ? arg_count(lowering, "size", most, &size)
                       : arg_span(lowering, "size", 1, 1, most, &size)) < 0)
        return -EINVAL;

    struct windows windows = {.size = (int)size};
    int64_t ahead = centred ? (size - 1) / 2 : 0;
    struct reach reach = {.step = 1, .per = 1, .first = ahead - size + 1, .last = ahead, .grid = 1};
    if ((is_along_axis && pad_axis(lowering, &windows) < 0) ||
        (is_median ? moving_median_append(&lowering->program, windows, reach)
                   : moving_append(&lowering->program, windows, reach, ops[op])) < 0)
        return lowering->error->code;
    return filtering_apply_edge(lowering);
}

static const struct op_param moving_params[] = {
    {"size", "N|SECONDS", NULL, "items in the window"},
    {"op", "mean|max|min|median", "mean", "how they are combined. Only the median's cost grows with size"},
    {"align", "causal|center", "causal", "the window ends with each item, or is centred on it"},
    EDGE_PARAM,
    {"axis", "AXIS", NULL, "or: centred along this axis, which goes on as its ends or wraps"},
    {0},
};

const struct op op_moving = {
    .name = "moving",
    .summary = "Mean, maximum, minimum or median of a moving window",
    .definition = "op(x[n-size+1 : n+1]); centred, as scipy.ndimage's filters",
    .example = "magnitude | moving size=101 op=median align=center",
    .params = moving_params,
    .lower = moving_lower,
};
