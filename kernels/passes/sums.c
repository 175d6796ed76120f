/* The passes that put partial stages before a total. */
#include "kernels/passes/passes.h"
#include "kernels/stages/matrix.h"
#include "kernels/stages/reduce.h"

#define MOST_LEVELS 4
#define MOST_DEEP_FLOATS (1 << 22) /* in a block of a deep level, which then fits the least workspace */
#define LIGHT_FLOW (1.0 / 256)     /* floats for each sample of input, which a host adds up without effort */

/* One block is the least that a shard can hold, so it must stay small in the chain's input and in cells.
 * The first level saves most of the traffic, and may stretch further for it. */
static int64_t most_rows(const struct graph *graph, const struct stage *total, struct item row)
{
    double input_items = reduce_of(total)->levels == 0 ? 0x1p22 : 0x1p19;
    return (int64_t)fmin(input_items * graph_ratio(graph, total->sources[0]), 0x1p24 / (double)row.cells);
}

int pass_sum_within_covariances(struct program *program)
{
    struct graph *graph = &program->graph;
    for (int k = 0; k < graph->count; k++) {
        struct stage *covariance = &graph->stages[k];
        int reader = covariance->kind == STAGE_COVARIANCE ? graph_only_reader(graph, k) : -1;
        if (reader < 0 || graph->stages[reader].kind != STAGE_TOTAL)
            continue;
        struct stage *total = &graph->stages[reader];
        struct reduce reduce = *reduce_of(total);
        int64_t block = min64(covariance_most_rows(covariance), most_rows(graph, total, covariance->in));
        if (reduce.op == REDUCE_MAX || reduce.op == REDUCE_MIN || min64(block, reduce.window) <= 1)
            continue;
        covariance_sum_rows(covariance, reduce_partial_reach(reduce.window, block));
        reduce_add_level(total, covariance->reach);
        program_leave_unformed(program, covariance->owner);
    }
    return 0;
}

/* The rows that one more level would combine at a time; 1 or less if there should be no more. */
static int64_t next_block(const struct graph *graph, const struct stage *total)
{
    int levels = reduce_of(total)->levels;
    if (levels == MOST_LEVELS || total->reach.step <= (levels == 0 ? 1 : REDUCE_BLOCK))
        return 1;
    return min64(REDUCE_BLOCK, most_rows(graph, total, total->in));
}

/* The same for a deep level. Large rows, such as those of a spectrometer, would otherwise reach the host
 * faster than it can add them. */
static int64_t next_deep_block(const struct graph *graph, const struct stage *total)
{
    int levels = reduce_of(total)->levels, rows = total->sources[0];
    int64_t floats = item_floats(total->in), most = MOST_DEEP_FLOATS / floats;
    double flow = (double)floats * graph_ratio(graph, rows) /
                  (double)graph->stages[graph_main_input(graph, rows)].out.cells;
    if (levels == 0 || levels == MOST_LEVELS || flow <= LIGHT_FLOW ||
        total->reach.step <= min64(REDUCE_BLOCK, most))
        return 1;
    return min64(REDUCE_BLOCK, most);
}

int pass_split_sums(struct program *program)
{
    struct graph *graph = &program->graph;
    for (int k = 0; k < graph->count; k++) {
        if (graph->stages[k].kind != STAGE_TOTAL)
            continue;
        int64_t shallow = next_block(graph, &graph->stages[k]);
        int64_t block = max64(shallow, next_deep_block(graph, &graph->stages[k]));
        if (block <= 1)
            continue;
        /* The total moves on by one, and so comes up again. */
        struct reach reach = reduce_partial_reach(graph->stages[k].reach.step, block);
        if (program_insert(program, k, reduce_make_partial(&graph->stages[k], reach, block > shallow)) < 0)
            return program->error->code;
        graph->stages[k + 1].sources[0] = (uint8_t)k;
        reduce_add_level(&graph->stages[k + 1], reach);
    }
    return 0;
}
