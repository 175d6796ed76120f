#include "kernels/stages/reduce.h"

#include <inttypes.h>

#include "kernels/graph/program.h"

struct reach reduce_partial_reach(int64_t rows, int64_t block)
{
    if (rows == REDUCE_ALL)
        return (struct reach){.step = block, .per = 1, .last = block - 1, .grid = 1, .bias = block - 1};
    int64_t blocks = divide_up(rows, block);
    return (struct reach){.step = rows, .per = blocks, .last = rows - blocks, .grid = 1, .bias = blocks - 1};
}

static struct reach total_reach(int64_t rows)
{
    return (struct reach){
        .step = rows, .per = 1, .last = rows - 1, .grid = 1, .bias = rows == REDUCE_ALL ? rows - 1 : 0};
}

static void set_reach(struct stage *stage, struct reach reach)
{
    stage->reach = reach;
    stage->flops = 4 * fmin((double)reach.step / (double)reach.per, 1024);
}

void reduce_set_total(struct stage *stage, enum reduce_op op, int64_t window)
{
    *(struct reduce *)stage->parameters = (struct reduce){.op = op, .window = window};
    set_reach(stage, total_reach(window));
    if (window != REDUCE_ALL)
        stage_note(stage, "over %" PRId64, window);
}

int reduce_append(struct program *program, enum reduce_op op, int64_t window)
{
    struct stage *total = program_append(program, STAGE_TOTAL, reach_identity(), program->item.cells,
                                         program->item.format.is_complex);
    if (!total)
        return program->error->code;
    reduce_set_total(total, op, window);
    return 0;
}

struct stage reduce_make_partial(const struct stage *total, struct reach reach, bool is_deep)
{
    struct stage partial = *total;
    partial.kind = STAGE_PARTIAL;
    *partial.note = '\0';
    ((struct reduce *)partial.parameters)->is_deep = is_deep;
    set_reach(&partial, reach);
    return partial;
}

void reduce_add_level(struct stage *total, struct reach partial)
{
    ((struct reduce *)total->parameters)->levels++;
    if (!reach_is_whole(&total->reach))
        set_reach(total, total_reach(partial.per));
}

static void add_row(enum reduce_op op, const float *row, int64_t floats, bool starts, double *state)
{
    if (op == REDUCE_MOMENTS) {
        for (int64_t i = 0; i < floats; i += MOMENTS)
            moments_add((struct moment_sums *)(state + i), row + i, starts);
        return;
    }
    for (int64_t i = 0; i < floats; i++)
        state[i] = starts ? row[i] : REDUCE_COMBINE(op, state[i], (double)row[i]);
}

static void give_row(const struct stage_call *call, const double *state, float *out)
{
    int64_t floats = item_floats(call->stage->in);
    double divisor = reduce_divisor(call);
    if (reduce_of(call->stage)->op == REDUCE_MOMENTS) {
        for (int64_t i = 0; i < floats; i += MOMENTS)
            moments_give((const struct moment_sums *)(state + i), out + i);
        return;
    }
    for (int64_t i = 0; i < floats; i++)
        out[i] = format_same_nan((float)(state[i] / divisor));
}

void reduce_total_rows(const struct stage_call *call, double *state)
{
    int64_t floats = item_floats(call->stage->in), step = call->stage->reach.step;
    const float *in = call->in;
    float *out = call->out;
    for (int64_t row = call->in_range.first; row < call->in_range.end; row++, in += floats) {
        add_row(reduce_of(call->stage)->op, in, floats, row % step == 0, state);
        if ((row + 1) % step == 0 || (step == REDUCE_ALL && row + 1 == stage_call_length(call))) {
            give_row(call, state, out);
            out += floats;
        }
    }
}
