#include "kernels/graph/walk.h"

#define NO_AREA (-1)
#define NO_STAGE (-1)

/* What a walk knows of one stage's output. */
struct state {
    struct array array;
    struct range needed; /* by its readers and, if it is an output, by the caller */
    int area;
    int last_reader; /* of those that run */
    int steps_done;
    bool is_done, is_output;
};

struct walk {
    const struct walker *walker;
    const struct shard_call *shard;
    const struct stage *stages;
    struct state states[MOST_STAGES];
    bool area_is_taken[MOST_STAGES + 1];
    int64_t area_bytes;
};

static bool reads_any_range(const struct stage *stage)
{
    return stage->kind == STAGE_MAP || stage->kind == STAGE_FORMULA;
}

/* This counts an area for every stage, though outputs and fused stages need none. */
int walk_most_areas(const struct subgraph *subgraph, const int64_t *counts)
{
    uint8_t readers_left[MOST_STAGES];
    bool is_given[MOST_STAGES], may_be_wider[MOST_STAGES];
    for (int i = 0; i < subgraph->count; i++) {
        int k = subgraph->members[i];
        const struct stage *stage = &subgraph->stages[k];
        readers_left[k] = 0;
        is_given[k] = may_be_wider[k] = i < subgraph->given_count;
        for (int j = 0; !is_given[k] && counts[k] > 0 && j < stage->source_count; j++)
            may_be_wider[stage->sources[j]] |= ++readers_left[stage->sources[j]] > 1;
    }
    for (int i = 0; i < subgraph->output_count; i++)
        may_be_wider[subgraph->outputs[i]] = true;

    int taken = 0, most = 0;
    for (int i = subgraph->given_count; i < subgraph->count; i++) {
        int k = subgraph->members[i];
        const struct stage *stage = &subgraph->stages[k];
        if (counts[k] == 0)
            continue;
        bool may_copy = stage->holds_edges || (!reads_any_range(stage) && may_be_wider[stage->sources[0]]);
        most = (int)max64(most, taken + 1 + may_copy);
        taken += readers_left[k] > 0;
        for (int j = 0; j < stage->source_count; j++) {
            int source = stage->sources[j];
            taken -= --readers_left[source] == 0 && !is_given[source] && counts[source] > 0;
        }
    }
    return most;
}

/* ---- Memory ---- */

static int take_area(struct walk *walk, void **data)
{
    int area = 0;
    while (walk->area_is_taken[area])
        area++;
    walk->area_is_taken[area] = true;
    *data = walk->walker->area(walk->walker->device, area, walk->area_bytes);
    return area;
}

static void free_area(struct walk *walk, int area)
{
    if (area != NO_AREA)
        walk->area_is_taken[area] = false;
}

/* Call once `reader` has run. A map that it applied itself has been read too. */
static void free_sources(struct walk *walk, int reader)
{
    const struct stage *stage = &walk->stages[reader];
    for (int i = 0; i < stage->source_count; i++) {
        struct state *source = &walk->states[stage->sources[i]];
        if (source->array.pending_map)
            source = &walk->states[source->array.pending_map->sources[0]];
        if (source->last_reader == reader) {
            free_area(walk, source->area);
            source->area = NO_AREA;
        }
    }
}

/* ---- Running ---- */

static struct stage_call call_of(const struct walk *walk, const struct stage *stage,
                                 const struct array *sources)
{
    const struct shard_call *shard = walk->shard;
    return (struct stage_call){.stage = stage,
                               .stages = walk->stages,
                               .lengths = shard->subgraph->lengths,
                               .tables = shard->tables,
                               .sources = sources,
                               .in = sources->data,
                               .in_range = sources->range,
                               .records = shard->records,
                               .tally = shard->tally};
}

/* Copies part of each record of `from`, by repeating each item once. Past its ends, that repeats them. */
static int copy_items(const struct walk *walk, const struct array *from, void *to, struct range range)
{
    struct stage copy = {
        .kind = STAGE_REPEAT, .in = from->item, .out = from->item, .reach = reach_identity()};
    struct stage_call call = call_of(walk, &copy, from);
    call.out = to;
    call.out_range = range;
    return walk->walker->run(walk->walker->device, &call);
}

/* Makes `array` a copy of its items in `range`, in a new area. */
static int copy_to_area(struct walk *walk, struct array *array, struct range range, int *area)
{
    struct array whole = *array;
    *area = take_area(walk, &array->data);
    array->range = range;
    return array->data ? copy_items(walk, &whole, array->data, range) : -ENOMEM;
}

/* Cuts `array` down to `needed`, which it holds. Several records have to be copied for that, to `*area`. */
static int trim(struct walk *walk, struct array *array, struct range needed, bool takes_wider, int *area)
{
    struct array whole = *array;
    if (range_count(needed) == 0) {
        array->range = needed;
        return 0;
    }
    assert(needed.first >= whole.range.first && needed.end <= whole.range.end);
    if (walk->shard->records == 1) {
        array->data = (char *)whole.data + (needed.first - whole.range.first) * item_bytes(whole.item);
        array->range = needed;
        return 0;
    }
    if (takes_wider || range_count(needed) == range_count(whole.range))
        return 0;
    return copy_to_area(walk, array, needed, area);
}

static enum fusion fusion_of(const struct walk *walk, int stage)
{
    return walk->walker->fusions ? walk->walker->fusions[stage] : FUSED_NOWHERE;
}

/* Lists the stages after `first` that its kernel does too, and returns the last that it finishes. `*item`
 * becomes what the kernel writes. */
static int fuse_after(struct walk *walk, int first, struct fused_work *fused, struct item *item)
{
    int last = first;
    /* A stage whose source ran in an earlier segment has to use a kernel of its own, which fuses nothing. */
    if (fusion_of(walk, first) != FUSED_NOWHERE)
        return last;
    for (int next; (next = walk->states[last].last_reader) != NO_STAGE; last = next) {
        enum fusion fusion = fusion_of(walk, next);
        if (fusion != FUSED_INTO_SOURCE && fusion != FUSED_FIRST_STEP_INTO_SOURCE)
            break;
        assert(fused->after_count < MOST_FUSED_AFTER);
        fused->after[fused->after_count++] = &walk->stages[next];
        fused->after_range = walk->states[next].needed;
        if (fusion == FUSED_FIRST_STEP_INTO_SOURCE) {
            walk->states[next].steps_done = 1;
            item->format = format_native(false);
            break;
        }
        *item = walk->stages[next].out;
        walk->states[next].is_done = true;
    }
    return last;
}

/* An output goes straight to its place, unless a reader needs more of it than the caller does. */
static int locate_and_run(struct walk *walk, int stage, struct stage_call *call)
{
    struct item item = call->stage->out;
    int last = fuse_after(walk, stage, &call->fused, &item);
    struct state *state = &walk->states[last];
    const struct array *wanted = &walk->shard->arrays[last];
    bool is_direct = state->is_output && range_count(wanted->range) == range_count(state->needed);
    state->array = (struct array){.range = state->needed, .item = item};
    if (is_direct)
        state->array.data = wanted->data;
    else
        state->area = take_area(walk, &state->array.data);
    if (!(call->out = state->array.data))
        return -ENOMEM;
    int status = walk->walker->run(walk->walker->device, call);
    if (status == 0 && state->is_output && !is_direct)
        status = copy_items(walk, &state->array, wanted->data, wanted->range);
    return status;
}

static int run_stage(struct walk *walk, int index)
{
    const struct stage *stage = &walk->stages[index];
    const struct state *state = &walk->states[index];
    struct range read = reach_input(&stage->reach, state->needed);
    struct array sources[MOST_SOURCES];
    int status = 0, copy_area = NO_AREA;
    assert(stage->source_count > 0);
    for (int i = 0; i < stage->source_count && status == 0; i++) {
        sources[i] = walk->states[stage->sources[i]].array;
        struct range inside = range_clip(read, walk->shard->subgraph->lengths[stage->sources[i]]);
        if (stage->holds_edges && range_count(inside) < range_count(read))
            status = copy_to_area(walk, &sources[i], read, &copy_area);
        else
            status =
                trim(walk, &sources[i], inside, reads_any_range(stage) || sources[i].pending_map, &copy_area);
    }
    if (status < 0)
        return status;
    struct stage_call call = call_of(walk, stage, sources);
    call.fft = walk->shard->ffts[index];
    call.out_range = state->needed;
    call.fused.steps_done = state->steps_done;
    status = locate_and_run(walk, index, &call);
    free_area(walk, copy_area);
    free_sources(walk, index);
    return status;
}

/* ---- Preparing ---- */

static bool is_left_to_reader(const struct walk *walk, int stage)
{
    return fusion_of(walk, stage) == FUSED_INTO_READER && walk->states[stage].last_reader != NO_STAGE;
}

static void find_ranges(struct walk *walk)
{
    const struct subgraph *subgraph = walk->shard->subgraph;
    struct range ranges[MOST_STAGES];
    subgraph_clear(subgraph, ranges);
    for (int i = 0; i < subgraph->output_count; i++)
        ranges[subgraph->outputs[i]] = walk->shard->arrays[subgraph->outputs[i]].range;
    subgraph_spread(subgraph, ranges);
    for (int i = 0; i < subgraph->count; i++) {
        int k = subgraph->members[i];
        struct state *state = &walk->states[k];
        const struct stage *stage = &walk->stages[k];
        struct item item = stage->out;
        /* A stage with nothing to give does not run. Its readers see an empty array, at any valid address. */
        *state = (struct state){.array = {walk->shard->tally, ranges[k], item},
                                .needed = ranges[k],
                                .area = NO_AREA,
                                .last_reader = NO_STAGE,
                                .is_done = range_count(ranges[k]) == 0};
        if (i < subgraph->given_count && !state->is_done)
            state->array = (struct array){walk->shard->arrays[k].data, walk->shard->arrays[k].range, item};
        int64_t bytes = range_count(ranges[k]) * item_bytes(item);
        if (i >= subgraph->given_count && stage->holds_edges)
            bytes = max64(bytes, range_count(reach_input(&stage->reach, ranges[k])) * item_bytes(stage->in));
        walk->area_bytes = max64(walk->area_bytes, walk->shard->records * bytes);
    }
    for (int i = 0; i < subgraph->output_count; i++)
        walk->states[subgraph->outputs[i]].is_output =
            range_count(walk->shard->arrays[subgraph->outputs[i]].range) > 0;
}

static void find_last_readers(struct walk *walk)
{
    const struct subgraph *subgraph = walk->shard->subgraph;
    for (int i = subgraph->count - 1; i >= subgraph->given_count; i--) {
        int k = subgraph->members[i];
        const struct stage *stage = &walk->stages[k];
        int reader = is_left_to_reader(walk, k) ? walk->states[k].last_reader : k;
        for (int j = 0; !walk->states[k].is_done && j < stage->source_count; j++) {
            struct state *source = &walk->states[stage->sources[j]];
            source->last_reader = (int)max64(source->last_reader, reader);
        }
    }
}

int walk_shard(const struct walker *walker, const struct shard_call *shard)
{
    const struct subgraph *subgraph = shard->subgraph;
    struct walk walk; /* most of it is never used, and zeroing it would cost more than a small shard's walk */
    walk.walker = walker;
    walk.shard = shard;
    walk.stages = subgraph->stages;
    walk.area_bytes = 0;
    memset(walk.area_is_taken, false, sizeof walk.area_is_taken);
    find_ranges(&walk);
    find_last_readers(&walk);

    int status = 0;
    for (int i = subgraph->given_count; i < subgraph->count && status == 0; i++) {
        int k = subgraph->members[i];
        struct state *state = &walk.states[k];
        if (state->is_done)
            continue;
        if (is_left_to_reader(&walk, k)) {
            state->array = walk.states[walk.stages[k].sources[0]].array;
            state->array.pending_map = &walk.stages[k];
        } else {
            status = run_stage(&walk, k);
        }
    }
    return status;
}
