#include "kernels/stages/fold.h"
#include "base/quantity.h"
#include "kernels/ops/composite.h"
#include "kernels/ops/statistics.h"

#define MOST_BINS ((int64_t)1 << 20)
#define MOST_PERIODS ((int64_t)1 << 24)
#define ITEMS_IN_A_BIN 64 /* of a part, so that the parts' sums are far fewer than the items */
#define MOST_PART_VALUES ((int64_t)1 << 22) /* and a part is small enough for any shard */

/* The sums, or the counts, of every `count` periods. */
static int append_totals(struct lowering *lowering, struct fold fold, int64_t count, int64_t cells)
{
    int64_t part_items =
        max64(fold.bins, min64(ITEMS_IN_A_BIN * max64(fold.bins, 16), MOST_PART_VALUES / cells));
    struct ratio part = {part_items, 1};
    int64_t parts = REDUCE_ALL;
    if (count != REDUCE_ALL) {
        parts = divide_up(divide_up(count * fold.items, fold.periods), part_items);
        part = ratio_make(count * (int128)fold.items, parts * (int128)fold.periods);
    }
    if (fold_append(&lowering->program, fold, (int64_t)part.numerator, (int64_t)part.denominator,
                    count == REDUCE_ALL) < 0)
        return lowering->error->code;
    return parts == 1 ? 0 : reduce_append(&lowering->program, REDUCE_SUM, parts);
}

/* The period in items. */
static int read_period(struct lowering *lowering, int64_t most_term, struct fold *fold)
{
    struct ratio period;
    double seconds, rate_hz;
    if (arg_positive(lowering, "period", "s", &seconds) < 0 || lowering_rate(lowering, &rate_hz) < 0 ||
        lowering_exact(lowering, seconds, "s", &period) < 0)
        return -EINVAL;
    if (!ratio_multiply(period, lowering->signal.rate, &period))
        return lowering_fail(lowering, "period is too far from the sample rate to be kept exact");
    if (period.numerator < period.denominator)
        return lowering_fail(lowering, "period must be at least one item, %s",
                             quantity_text(1 / rate_hz, "s").text);
    period = ratio_within(period, most_term);
    if (period.denominator == 0)
        return error_set(lowering->error, -E2BIG, "period is past the limit of %.3g items",
                         (double)most_term);
    fold->items = (int64_t)period.numerator;
    fold->periods = (int64_t)period.denominator;
    return 0;
}

static int read_count(struct lowering *lowering, int64_t *count)
{
    double seconds, rate_hz;
    if (arg_positive(lowering, "period", "s", &seconds) < 0 || lowering_rate(lowering, &rate_hz) < 0)
        return -EINVAL;
    return statistics_read_count(lowering, "count", seconds * rate_hz, MOST_PERIODS, count);
}

static int fold_lower(struct lowering *lowering)
{
    struct program *program = &lowering->program;
    int64_t bins, count, cells = program->item.cells;
    if (arg_count(lowering, "bins", MOST_BINS, &bins) < 0 || read_count(lowering, &count) < 0)
        return -EINVAL;
    struct fold sums = {.bins = (int)bins};
    if (read_period(lowering, MOST_FOLD_TERM / max64(bins, count == REDUCE_ALL ? 1 : count), &sums) < 0)
        return lowering->error->code;

    /* The text is to see both signals with the same rate, whichever that is. */
    struct axis phase = {.label = {"phase", AXIS_INDEX, 1 / (double)bins}, .length = bins};
    struct named_signal counts = {.signal = lowering->signal};
    struct fold counting = sums;
    int input = program->current;
    counting.only_counts = true;
    if (append_totals(lowering, counting, count, cells) < 0)
        return lowering->error->code;
    counts.stage = program->current;
    counts.signal.rank = 1;
    counts.signal.axes[0] = phase;

    struct signal described = lowering->signal;
    program_select(program, input);
    lowering->signal.rank = 2;
    lowering->signal.axes[0] = (struct axis){.label = {"cell", AXIS_INDEX, 1}, .length = cells};
    lowering->signal.axes[1] = phase;
    if (append_totals(lowering, sums, count, cells) < 0 ||
        composite_lower_with(lowering, &counts, "expr x / other") < 0)
        return lowering->error->code;
    lowering->signal = described;
    return lowering_add_axis(lowering, phase);
}

static const struct op_param fold_params[] = {
    {"period", "SECONDS", NULL, "after which the signal repeats"},
    {"bins", "N", NULL, "equal parts of a period"},
    {"count", "N|SECONDS|all", "all", "periods that make one output"},
    NAME_PARAM("phase"),
    {0},
};

const struct op op_fold = {
    .name = "fold",
    .summary = "Average a periodic signal by its phase, as for a pulsar",
    .definition = "the mean of the items in each bin floor(bins * frac(t / period)), along a new last axis",
    .example = "power | fold period=1.2345ms bins=16",
    .params = fold_params,
    .lower = fold_lower,
};
