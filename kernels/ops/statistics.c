#include "kernels/ops/statistics.h"

#include <inttypes.h>

#include "kernels/lowering/join.h"
#include "kernels/ops/composite.h"
#include "kernels/stages/frame.h"
#include "kernels/stages/gather.h"
#include "kernels/stages/median.h"

int statistics_read(struct lowering *lowering, enum statistic *statistic)
{
    static const char *const names[] = {[STATISTIC_MEAN] = "mean",
                                        [STATISTIC_SUM] = "sum",
                                        [STATISTIC_MAX] = "max",
                                        [STATISTIC_MIN] = "min",
                                        [STATISTIC_MEDIAN] = "median",
                                        [STATISTIC_STD] = "std",
                                        NULL};
    int index;
    if (arg_choice(lowering, "op", names, &index) < 0)
        return -EINVAL;
    *statistic = (enum statistic)index;
    bool needs_order = index == STATISTIC_MAX || index == STATISTIC_MIN || index == STATISTIC_MEDIAN;
    return needs_order ? lowering_need_real(lowering, names[index]) : 0;
}

int statistics_read_count(struct lowering *lowering, const char *key, double items, int64_t most,
                          int64_t *count)
{
    const char *text;
    *count = REDUCE_ALL;
    if (arg_text(lowering, key, &text) < 0)
        return -EINVAL;
    if (strcmp(text, "all") == 0 || arg_span(lowering, key, items, 1, most, count) == 0)
        return 0;
    if (!arg_has_unit(lowering, key, "s"))
        error_append(lowering->error, ", a duration, or 'all'");
    return -EINVAL;
}

int statistics_read_window(struct lowering *lowering, const char *key, int64_t items, int64_t *window)
{
    return statistics_read_count(lowering, key, (double)items, MOST_WINDOW, window);
}

/* ---- Standard deviations ---- */

/* Each float becomes a group of moments that describes it alone. */
static int spread_moments(struct program *program)
{
    struct item in = program->item;
    struct instruction instructions[2 * 3 * MOMENTS];
    struct formula formula = {
        .rank = 1, .lengths = {(int)in.cells}, .width = MOMENTS * format_parts(in.format)};
    for (int i = 0; i < formula.width; i++) {
        struct instruction *load = &instructions[formula.count++];
        float constant = i % MOMENTS == MOMENT_COUNT ? 1 : 0;
        *load = (struct instruction){
            .op = OP_LOAD, .operand = OPERAND_CONSTANT, .re = constant, .wide_re = constant};
        if (i % MOMENTS == MOMENT_MEAN) {
            join_read_source(load, &formula, 0, (int[]){1});
            load->complex_operand = in.format.is_complex;
            instructions[formula.count++] = (struct instruction){.op = i < MOMENTS ? OP_REAL : OP_IMAG,
                                                                 .is_complex = in.format.is_complex};
        }
        instructions[formula.count++] = (struct instruction){.op = OP_GIVE, .index = (uint8_t)i};
    }
    return formula_append(program, formula, instructions, (int[]){program->current}, 1, false);
}

/* From the moments of each of a value's `parts`. */
static int give_deviations(struct lowering *lowering, int parts)
{
    const struct axis axes[] = {{{"cell", AXIS_INDEX, 1}, lowering->program.item.cells / parts / MOMENTS},
                                {{"part", AXIS_INDEX, 1}, parts},
                                {{"moment", AXIS_INDEX, 1}, MOMENTS}};
    if (parts == 2)
        signal_detect(&lowering->signal, lowering->signal.unit);
    return composite_lower_as(lowering, axes, 3, "select index=%d | reduce op=sum | expr sqrt(x)",
                              MOMENT_VARIANCE);
}

/* ---- The two directions ---- */

int statistics_over_time(struct lowering *lowering, enum statistic statistic, const char *key, int64_t window)
{
    struct program *program = &lowering->program;
    int parts = format_parts(program->item.format);
    if (statistic == STATISTIC_STD)
        return spread_moments(program) < 0 || reduce_append(program, REDUCE_MOMENTS, window) < 0
                   ? lowering->error->code
                   : give_deviations(lowering, parts);
    if (statistic != STATISTIC_MEDIAN)
        return reduce_append(program, (enum reduce_op)statistic, window);
    if (window > MOST_MEDIAN)
        return error_set(lowering->error, window == REDUCE_ALL ? -EINVAL : -E2BIG,
                         "a median needs all of its values in one shard; give %s=N, up to %" PRId64, key,
                         MOST_MEDIAN);
    return median_append(program, (struct windows){.size = (int)window}, frame_reach(window, window, 0));
}

int statistics_along_axis(struct lowering *lowering, enum statistic statistic, int axis)
{
    struct program *program = &lowering->program;
    int parts = format_parts(program->item.format);
    int64_t length = lowering->signal.axes[axis].length, stride = signal_stride(&lowering->signal, axis);
    signal_remove_axis(&lowering->signal, axis);
    if (statistic == STATISTIC_STD)
        return spread_moments(program) < 0 ||
                       gather_append_reduction(program, length, stride * parts * MOMENTS, REDUCE_MOMENTS) < 0
                   ? lowering->error->code
                   : give_deviations(lowering, parts);
    if (statistic == STATISTIC_MEDIAN)
        return median_append(program, (struct windows){(int)length, (int)length, 1, (int)stride},
                             reach_identity());
    return gather_append_reduction(program, length, stride, (enum reduce_op)statistic);
}
