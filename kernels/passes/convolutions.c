/* The passes on convolutions whose output is cut into frames. */
#include "kernels/passes/passes.h"
#include "kernels/stages/convolve.h"
#include "kernels/stages/frame.h"
#include "kernels/stages/map.h"
#include "kernels/stages/reduce.h"

#define LARGE_BLOCK_CELLS (1 << 22) /* of output: a shard holds only a few such blocks */
#define LEAST_SUMMED_SIZE 64
#define MOST_SUMMED_FRAMES 256 /* in float32 */

static bool has_large_blocks(const struct stage *convolution)
{
    return convolution->reach.grid * convolution->out.cells >= LARGE_BLOCK_CELLS;
}

static bool is_tiling_frame(const struct stage *stage)
{
    return stage->kind == STAGE_FRAME && frame_tiles(stage->reach);
}

/* Two shards both compute a block that lies across their border. Where that is much of their work, it is
 * worth an eighth of each block to end it with a frame. */
int pass_align_blocks_to_frames(struct program *program)
{
    struct stage *stages = program->graph.stages;
    for (int k = 0; k < program->graph.count; k++) {
        if (!is_tiling_frame(&stages[k]))
            continue;
        struct stage *source = &stages[stages[k].sources[0]];
        while (source->kind == STAGE_MAP)
            source = &stages[source->sources[0]];
        int64_t grid = source->reach.grid, excess = grid % stages[k].reach.step;
        if (source->kind == STAGE_CONVOLVE && has_large_blocks(source) && excess <= grid / 8)
            convolve_set_grid(source, grid - excess);
    }
    return 0;
}

static bool is_only_power(const struct stage *stage)
{
    return map_starts_with(stage, MAP_POWER) && map_of(stage)->count == 1;
}

/* The size of the frames, if the stages are `power` and frames that lie end to end, in either order; or 0. */
static int64_t framed_power_size(const struct stage *first, const struct stage *second)
{
    if (is_only_power(first) && is_tiling_frame(second))
        return second->reach.step;
    return is_tiling_frame(first) && is_only_power(second) ? first->reach.step : 0;
}

static bool adds_a_window(const struct stage *stage)
{
    const struct reduce *reduce = reduce_of(stage);
    return stage->kind == STAGE_TOTAL && reduce->window != REDUCE_ALL &&
           (reduce->op == REDUCE_MEAN || reduce->op == REDUCE_SUM);
}

/* The frames that a block will add, or 0. A window must be whole blocks, so they may have to shorten: by an
 * eighth, or by three quarters where the unsummed powers would be too many for a shard. */
static int64_t choose_frames(const struct stage *convolution, int64_t size, int64_t window)
{
    int64_t grid = convolution->reach.grid, frames = min64(grid / size, MOST_SUMMED_FRAMES);
    while (frames > 0 && window % frames)
        frames--;
    int64_t least = has_large_blocks(convolution) ? grid / 4 : grid - grid / 8;
    return frames * size >= least ? frames : 0;
}

static void sum_within(struct program *program, int convolution)
{
    struct graph *graph = &program->graph;
    int first = graph_only_reader(graph, convolution);
    int second = first < 0 ? -1 : graph_only_reader(graph, first);
    int sum = second < 0 ? -1 : graph_only_reader(graph, second);
    if (sum < 0 || !adds_a_window(&graph->stages[sum]))
        return;
    struct stage *stage = &graph->stages[convolution], *total = &graph->stages[sum];
    struct reduce reduce = *reduce_of(total);
    int64_t size = framed_power_size(&graph->stages[first], &graph->stages[second]);
    int64_t frames = size >= LEAST_SUMMED_SIZE ? choose_frames(stage, size, reduce.window) : 0;
    if (frames < 1)
        return;

    convolve_sum_frames(stage, frames, size, reduce.op == REDUCE_MEAN ? 1 / (double)reduce.window : 1);
    program_leave_unformed(program, stage->owner);
    program_leave_unformed(program, graph->stages[first].owner);
    program_leave_unformed(program, graph->stages[second].owner);
    stage->owner = total->owner;
    if (frames == reduce.window) {
        program_redirect(program, sum, convolution);
        return;
    }
    total->sources[0] = (uint8_t)convolution;
    reduce_set_total(total, REDUCE_SUM, reduce.window / frames);
}

int pass_sum_within_convolutions(struct program *program)
{
    for (int k = 0; k < program->graph.count; k++)
        if (program->graph.stages[k].kind == STAGE_CONVOLVE)
            sum_within(program, k);
    return 0;
}
