/* Walks a slice, folding maps, frames and partial sums into the kernels beside them. A folded stage gives the
 * same bits as a separate one, since a segment may end between the two. */
#include "kernels/cuda/cuda.h"
#include "kernels/stages/frame.h"

#define STAGE_ROW(kind, name) [kind] = &name##_cuda,
static const struct cuda_stage *const cuda_stages[STAGE_KINDS] = {EVERY_STAGE(STAGE_ROW)};

struct walk {
    struct slice slice;
    struct range ranges[MOST_STAGES + 1];
    int next;          /* the first stage that is not queued yet */
    int steps_taken;   /* of that stage, if it is a map */
    struct stage rest; /* such a map without them */
};

static unsigned traits_of(const struct stage *stage)
{
    return cuda_stages[stage->kind]->traits ? cuda_stages[stage->kind]->traits(stage) : 0;
}

static const struct stage *peek(struct walk *walk)
{
    if (walk->next == walk->slice.count)
        return NULL;
    const struct stage *stage = &walk->slice.stages[walk->next];
    if (!walk->steps_taken)
        return stage;
    struct map *map = (struct map *)walk->rest.parameters;
    walk->rest = *stage;
    walk->rest.in.format = format_native(false);
    map->count -= walk->steps_taken;
    memmove(map->steps, map->steps + walk->steps_taken, (size_t)map->count * sizeof *map->steps);
    return &walk->rest;
}

static void advance(struct walk *walk)
{
    walk->next++;
    walk->steps_taken = 0;
}

static void fold_source(struct walk *walk, struct cuda_source *source)
{
    const struct stage *stage = peek(walk);
    const struct map *map = map_of(stage);
    struct format format = stage->in.format;
    source->format = format;
    if (stage->kind != STAGE_MAP || walk->next + 1 == walk->slice.count)
        return;
    unsigned traits = traits_of(&walk->slice.stages[walk->next + 1]);
    bool readable = format_is_native(format) || (format.width <= 2 && !format.big_endian);
    bool shifts = map->count == 1 && map->steps->code == MAP_SHIFT && traits & TAKES_SHIFT;
    if (!(traits & TAKES_PACKED) || !readable || (map->count > 0 && !shifts))
        return;
    source->shifts = shifts;
    source->oscillator = map->steps->oscillator;
    source->watched = map->reads_input && format.kind == FORMAT_FLOAT;
    advance(walk);
}

/* Takes what the stage just passed can do of the map that follows, and drops that map if nothing is left. */
static enum cuda_finish fold_finish(struct walk *walk, unsigned traits)
{
    const struct stage *stage = peek(walk);
    enum cuda_finish finish = FINISH_NONE;
    if (!stage || stage->kind != STAGE_MAP)
        return finish;
    const struct map *map = map_of(stage);
    if (traits & TAKES_FINISH && map->count > 0)
        finish = map->steps->code == MAP_POWER       ? FINISH_POWER
                 : map->steps->code == MAP_MAGNITUDE ? FINISH_MAGNITUDE
                                                     : FINISH_NONE;
    walk->steps_taken = finish != FINISH_NONE;
    if (map->count == walk->steps_taken && format_is_native(stage->out.format))
        advance(walk);
    return finish;
}

/* Frames that lie end to end only change where each output goes, and if an item is one cell, not even that.
 */
static void fold_frame(struct walk *walk, unsigned traits, struct cuda_call *fused)
{
    const struct stage *stage = peek(walk);
    if (!stage || stage->kind != STAGE_FRAME || !frame_tiles(stage->reach) ||
        (stage->in.cells > 1 && !(traits & TAKES_FRAME)))
        return;
    fused->frame_size = (int)frame_size(stage->reach);
    advance(walk);
    if (fused->finish == FINISH_NONE)
        fused->finish = fold_finish(walk, traits);
    else
        fold_finish(walk, 0);
}

/* Describes the walk's next stage, and passes it. `copy` keeps the stage while the walk moves on. */
static void take(struct walk *walk, struct stage_call *call, struct stage *copy)
{
    *copy = *peek(walk);
    call->stage = copy;
    call->length = &walk->slice.lengths[walk->next];
    call->out_range = walk->ranges[walk->next + 1];
    advance(walk);
}

bool cuda_run(struct cuda_lane *lane, struct slice slice, const struct stage_call *whole)
{
    struct walk walk = {.slice = slice};
    struct stage_call call = *whole;
    slice_ranges(slice, whole->out_range, walk.ranges);
    for (int launches = 0; walk.next < slice.count; launches++) {
        struct stage stage, partial_stage;
        struct cuda_call fused = {.lane = lane,
                                  .frame_size = 1,
                                  .source = {.data = call.in,
                                             .first = call.in_range.first,
                                             .count = (int)range_count(call.in_range),
                                             .cells = (int)peek(&walk)->in.cells}};
        fold_source(&walk, &fused.source);
        take(&walk, &call, &stage);
        fused.call = call;
        unsigned traits = traits_of(&stage);
        fused.finish = fold_finish(&walk, traits);
        if (traits & TAKES_PARTIAL && fused.finish == FINISH_POWER && peek(&walk) &&
            peek(&walk)->kind == STAGE_PARTIAL) {
            call.in_range = call.out_range;
            take(&walk, &call, &partial_stage);
            fused.partial = &call;
        } else {
            fold_frame(&walk, traits, &fused);
        }
        fused.call.out = walk.next == slice.count ? whole->out : lane->between[launches % 2];
        if (range_count(call.out_range) > 0 && !cuda_stages[stage.kind]->launch(&fused))
            return false;
        call.in = fused.call.out;
        call.in_range = walk.ranges[walk.next];
    }
    return true;
}

bool cuda_prepare(struct cuda_lane *lane, const struct stage *stages, int count)
{
    for (int k = 0; k < count; k++)
        if (traits_of(&stages[k]) & NEEDS_CUFFT && !cuda_fft_get(lane, (int)stages[k].fft_size))
            return false;
    return true;
}
