/* Reductions over time, as two kinds of stage. A few *partial* stages each combine up to 16 rows in
 * float32, in parallel; the *total* then combines what is left of each window in order, in float64.
 *
 * The blocks are fixed by the plan. So the bits are the same whether one shard holds a whole window or the
 * total runs on its own, a few rows at a time, with reduce_total_rows(). */
#pragma once

#include "kernels/stages/moments.h"

#define REDUCE_ALL ENDLESS /* a window of the whole record */
#define REDUCE_BLOCK 16

enum reduce_op {
    REDUCE_MEAN,
    REDUCE_SUM,
    REDUCE_MAX,
    REDUCE_MIN,
    REDUCE_MOMENTS, /* of groups of floats, as moments.h has them */
};

/* Output m of either stage combines the rows from reduce_first_row(m) to reduce_first_row(m + 1). */
struct reduce {
    enum reduce_op op;
    int levels;     /* of partial stages before the total */
    int64_t window; /* the items that enter the first of them for each output */
    bool is_deep;   /* a partial stage whose block spans more input than every ring can be asked to hold */
};

struct program;

/* Adds a total of the whole window. A pass then puts partial stages before it, with the functions below. */
int reduce_append(struct program *program, enum reduce_op op, int64_t window);
void reduce_set_total(struct stage *stage, enum reduce_op op, int64_t window);

/* Cuts a window of `rows` into the fewest blocks of at most `block`, as evenly as can be. */
struct reach reduce_partial_reach(int64_t rows, int64_t block);

/* A partial stage that reads what `total` does now. */
struct stage reduce_make_partial(const struct stage *total, struct reach reach, bool is_deep);

/* Tells a total that one more partial stage comes before it, with this reach. */
void reduce_add_level(struct stage *total, struct reach partial);

/* Adds the call's input rows, of one record, to `state`: a double for each float of an item, which is
 * not read where a window starts. Writes the outputs whose windows end among those rows. */
void reduce_total_rows(const struct stage_call *call, double *state);

static inline const struct reduce *reduce_of(const struct stage *stage)
{
    return (const struct reduce *)stage->parameters;
}

/* The rows of a call's outputs in arithmetic that fits 64 bits, counted from the first row of its input. */
struct reduce_rows {
    int64_t first, remainder;
    int64_t step, per;
    int64_t count;
};

static inline struct reduce_rows reduce_rows_of(const struct stage_call *call)
{
    const struct reach *reach = &call->stage->reach;
    int128 start = (int128)call->out_range.first * reach->step;
    struct reduce_rows rows = {(int64_t)(start / reach->per) - call->in_range.first,
                               (int64_t)(start % reach->per), reach->step, reach->per,
                               range_count(call->in_range)};
    return rows;
}

PORTABLE int64_t reduce_first_row(struct reduce_rows rows, int64_t output)
{
    return min64(rows.first + (rows.remainder + output * rows.step) / rows.per, rows.count);
}

/* What the total divides by. */
static inline double reduce_divisor(const struct stage_call *call)
{
    const struct reduce *reduce = reduce_of(call->stage);
    if (reduce->op != REDUCE_MEAN)
        return 1;
    if (reduce->window != REDUCE_ALL)
        return (double)reduce->window;
    int summed = call->stage->sources[0];
    for (int level = 0; level < reduce->levels; level++)
        summed = call->stages[summed].sources[0];
    return (double)call->lengths[summed];
}

/* As in NumPy, a NaN wins. */
#define REDUCE_COMBINE(op, total, value)                                                                     \
    ((op) == REDUCE_MAX   ? ((value) > (total) || (value) != (value) ? (value) : (total))                    \
     : (op) == REDUCE_MIN ? ((value) < (total) || (value) != (value) ? (value) : (total))                    \
                          : (total) + (value))
