#include "kernels/stages/reduce.h"

#include <inttypes.h>

#include "kernels/graph/program.h"
#include "kernels/stages/matrix.h"

#define MOST_LEVELS 4

/* A window of `rows` is cut into the fewest blocks of at most `block`, as evenly as can be. */
static struct reach partial_reach(int64_t rows, int64_t block)
{
    if (rows == REDUCE_ALL)
        return (struct reach){.step = block, .per = 1, .last = block - 1, .grid = 1, .bias = block - 1};
    int64_t blocks = divide_up(rows, block);
    return (struct reach){.step = rows, .per = blocks, .last = rows - blocks, .grid = 1, .bias = blocks - 1};
}

/* One block is the least that a shard can hold, so it must stay small in the chain's input and in cells.
 * The first level saves most of the traffic, and may stretch further for it. */
static int64_t most_rows(const struct program *program, int level, struct item row)
{
    double ratio = slice_ratio((struct slice){.stages = program->stages, .count = program->count});
    return (int64_t)fmin((level == 0 ? 0x1p22 : 0x1p19) * ratio, 0x1p24 / (double)row.cells);
}

static int64_t choose_block(const struct program *program, int level, int64_t rows)
{
    if (level == MOST_LEVELS || rows <= (level == 0 ? 1 : REDUCE_BLOCK))
        return 1;
    return min64(REDUCE_BLOCK, most_rows(program, level, program->item));
}

static int64_t rows_after(struct reach partial, int64_t rows)
{
    return rows == REDUCE_ALL ? rows : partial.per;
}

/* Makes a covariance just before a sum its first partial stage, so that the products are never written.
 * Returns the rows that are left of each window. */
static int64_t sum_in_covariance(struct program *program, struct reduce *reduce)
{
    struct stage *last = &program->stages[program->count - 1];
    int64_t block = min64(covariance_most_rows(last), most_rows(program, 0, last->in));
    if (reduce->op == REDUCE_MAX || reduce->op == REDUCE_MIN || min64(block, reduce->window) <= 1)
        return reduce->window;
    covariance_sum_rows(last, partial_reach(reduce->window, block));
    program->merged_stage = program->count - 1;
    reduce->levels++;
    return rows_after(last->reach, reduce->window);
}

static struct stage *append(struct program *program, enum stage_kind kind, struct reach reach,
                            struct reduce reduce)
{
    struct stage *stage =
        program_append(program, kind, reach, program->item.cells, program->item.format.is_complex);
    if (stage) {
        *(struct reduce *)stage->parameters = reduce;
        stage->flops = 4 * fmin((double)reach.step / (double)reach.per, 1024);
    }
    return stage;
}

int reduce_append(struct program *program, enum reduce_op op, int64_t window)
{
    struct reduce reduce = {.op = op, .window = window};
    int64_t rows = sum_in_covariance(program, &reduce);
    for (int64_t block; (block = choose_block(program, reduce.levels, rows)) > 1; reduce.levels++) {
        struct reach reach = partial_reach(rows, block);
        if (!append(program, STAGE_PARTIAL, reach, reduce))
            return program->error->code;
        rows = rows_after(reach, rows);
    }
    struct reach reach = {
        .step = rows, .per = 1, .last = rows - 1, .grid = 1, .bias = rows == REDUCE_ALL ? rows - 1 : 0};
    struct stage *total = append(program, STAGE_TOTAL, reach, reduce);
    if (!total)
        return program->error->code;
    if (window != REDUCE_ALL)
        stage_note(total, "over %" PRId64, window);
    return 0;
}

void reduce_total_rows(const struct stage_call *call, double *state)
{
    enum reduce_op op = reduce_of(call->stage)->op;
    int64_t floats = item_floats(call->stage->in), step = call->stage->reach.step;
    double divisor = reduce_divisor(call);
    const float *in = call->in;
    float *out = call->out;
    for (int64_t row = call->in_range.first; row < call->in_range.end; row++, in += floats) {
        bool starts = row % step == 0;
        for (int64_t i = 0; i < floats; i++)
            state[i] = starts ? in[i] : REDUCE_COMBINE(op, state[i], (double)in[i]);
        if ((row + 1) % step == 0 || (step == REDUCE_ALL && row + 1 == *call->length))
            for (int64_t i = 0; i < floats; i++)
                *out++ = (float)(state[i] / divisor);
    }
}
