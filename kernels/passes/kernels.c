/* The passes that let one kernel do the work of its neighbours. */
#include "kernels/passes/passes.h"
#include "kernels/stages/frame.h"
#include "kernels/stages/map.h"

/* A stage's kernel, as it takes on more. */
struct kernel {
    const struct graph *graph;
    uint8_t *fusions;
    const struct stage *stage;
    unsigned traits;
    int last;                   /* the stage whose output it writes so far */
    const struct stage *finish; /* the map whose first step it does, or NULL */
    bool is_closed;             /* it can take nothing more after `last` */
};

/* The stage that could be taken next, if it is of this kind. */
static const struct stage *next_stage(const struct kernel *kernel, enum stage_kind kind)
{
    int next = kernel->is_closed ? -1 : graph_only_reader(kernel->graph, kernel->last);
    return next >= 0 && kernel->graph->stages[next].kind == kind ? &kernel->graph->stages[next] : NULL;
}

static void take_next(struct kernel *kernel, const struct stage *next, enum fusion fusion)
{
    kernel->last = (int)(next - kernel->graph->stages);
    kernel->fusions[kernel->last] = (uint8_t)fusion;
}

static bool can_read_through(const struct kernel *kernel, const struct stage *map)
{
    struct format format = map->in.format;
    bool is_readable =
        format_is_native(format) || (format.kind != FORMAT_FLOAT && format.width <= 2 && !format.big_endian);
    bool only_shifts = map_of(map)->count == 1 && map_starts_with(map, MAP_SHIFT);
    return kernel->traits & TAKES_PACKED && is_readable && !kernel->stage->holds_edges &&
           (map_of(map)->count == 0 || (only_shifts && kernel->traits & TAKES_SHIFT));
}

static void fuse_unpacking(struct kernel *kernel)
{
    for (int i = 0; i < kernel->stage->source_count; i++) {
        int source = kernel->stage->sources[i];
        const struct stage *map = &kernel->graph->stages[source];
        if (map->kind == STAGE_MAP && kernel->fusions[source] == FUSED_NOWHERE &&
            graph_reader_count(kernel->graph, source) == 1 && can_read_through(kernel, map))
            kernel->fusions[source] = FUSED_INTO_READER;
    }
}

static void fuse_finish(struct kernel *kernel)
{
    const struct stage *map = next_stage(kernel, STAGE_MAP);
    if (!map || kernel->finish || !(kernel->traits & TAKES_FINISH) ||
        (!map_starts_with(map, MAP_POWER) && !map_starts_with(map, MAP_MAGNITUDE)))
        return;
    bool does_more = map_of(map)->count > 1 || !format_is_native(map->out.format);
    take_next(kernel, map, does_more ? FUSED_FIRST_STEP_INTO_SOURCE : FUSED_INTO_SOURCE);
    kernel->finish = map;
    kernel->is_closed = does_more;
}

static void fuse_partial_sum(struct kernel *kernel)
{
    const struct stage *partial = next_stage(kernel, STAGE_PARTIAL);
    if (!partial || !(kernel->traits & TAKES_PARTIAL) || !kernel->finish ||
        !map_starts_with(kernel->finish, MAP_POWER))
        return;
    take_next(kernel, partial, FUSED_INTO_SOURCE);
    kernel->is_closed = true;
}

/* If an item is one cell, such frames move nothing at all, so any kernel can take them. An input's map is
 * better taken by the frame's own kernel. */
static void fuse_frame(struct kernel *kernel)
{
    const struct stage *frame = next_stage(kernel, STAGE_FRAME);
    bool only_unpacks = kernel->stage->kind == STAGE_MAP && map_of(kernel->stage)->count == 0;
    if (!frame || !frame_tiles(frame->reach) || only_unpacks ||
        (frame->in.cells > 1 && !(kernel->traits & TAKES_FRAME)))
        return;
    take_next(kernel, frame, FUSED_INTO_SOURCE);
    fuse_finish(kernel);
}

static void fuse_idle_map(struct kernel *kernel)
{
    const struct stage *map = next_stage(kernel, STAGE_MAP);
    if (map && map_of(map)->count == 0 && format_is_native(map->out.format))
        take_next(kernel, map, FUSED_INTO_SOURCE);
}

#define TRIED(name) name(&kernel);

void passes_fuse_kernels(const struct graph *graph, unsigned (*traits)(const struct stage *),
                         uint8_t *fusions)
{
    memset(fusions, FUSED_NOWHERE, (size_t)graph->count);
    for (int k = graph->input_count; k < graph->count; k++) {
        const struct stage *stage = &graph->stages[k];
        if (fusions[k] != FUSED_NOWHERE)
            continue;
        struct kernel kernel = {graph, fusions, stage, traits(stage), .last = k};
        EVERY_KERNEL_PASS(TRIED)
    }
}
