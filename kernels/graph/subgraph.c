#include "kernels/graph/subgraph.h"

void subgraph_init(struct subgraph *subgraph, const struct stage *stages, const int64_t *lengths)
{
    subgraph->stages = stages;
    subgraph->lengths = lengths;
    subgraph->given_count = subgraph->count = subgraph->output_count = 0;
}

void subgraph_add_output(struct subgraph *subgraph, int stage)
{
    assert(subgraph->output_count < MOST_STAGES);
    subgraph->outputs[subgraph->output_count++] = (uint8_t)stage;
}

void subgraph_find_members(struct subgraph *subgraph, const bool *is_given)
{
    bool is_member[MOST_STAGES] = {false};
    int end = 0;
    for (int i = 0; i < subgraph->output_count; i++) {
        assert(!is_given[subgraph->outputs[i]]);
        is_member[subgraph->outputs[i]] = true;
        end = (int)max64(end, subgraph->outputs[i] + 1);
    }
    for (int k = end - 1; k >= 0; k--) {
        const struct stage *stage = &subgraph->stages[k];
        if (!is_member[k] || is_given[k])
            continue;
        assert(stage->kind != STAGE_INPUT);
        for (int i = 0; i < stage->source_count; i++)
            is_member[stage->sources[i]] = true;
    }
    subgraph->count = 0;
    for (int k = 0; k < end; k++)
        if (is_member[k] && is_given[k])
            subgraph->members[subgraph->count++] = (uint8_t)k;
    subgraph->given_count = subgraph->count;
    for (int k = 0; k < end; k++)
        if (is_member[k] && !is_given[k])
            subgraph->members[subgraph->count++] = (uint8_t)k;
}

void subgraph_of_stage(struct subgraph *subgraph, const struct graph *graph, const int64_t *lengths,
                       int stage)
{
    bool is_given[MOST_STAGES] = {false};
    memset(is_given, true, (size_t)graph->input_count);
    subgraph_init(subgraph, graph->stages, lengths);
    subgraph_add_output(subgraph, stage);
    subgraph_find_members(subgraph, is_given);
}

void subgraph_clear(const struct subgraph *subgraph, struct range *ranges)
{
    for (int i = 0; i < subgraph->count; i++)
        ranges[subgraph->members[i]] = (struct range){0, 0};
}

void subgraph_spread(const struct subgraph *subgraph, struct range *ranges)
{
    for (int i = subgraph->count - 1; i >= subgraph->given_count; i--) {
        const struct stage *stage = &subgraph->stages[subgraph->members[i]];
        struct range read = reach_input(&stage->reach, ranges[subgraph->members[i]]);
        for (int j = 0; j < stage->source_count; j++) {
            int source = stage->sources[j];
            ranges[source] = range_hull(ranges[source], range_clip(read, subgraph->lengths[source]));
        }
    }
}

void subgraph_needs(const struct subgraph *subgraph, int output, struct range wanted, struct range *ranges)
{
    subgraph_clear(subgraph, ranges);
    ranges[output] = wanted;
    subgraph_spread(subgraph, ranges);
}

void subgraph_first_needed(const struct subgraph *subgraph, int output, int64_t item, int64_t *firsts)
{
    for (int i = 0; i < subgraph->count; i++)
        firsts[subgraph->members[i]] = ENDLESS;
    firsts[output] = item;
    for (int i = subgraph->count - 1; i >= subgraph->given_count; i--) {
        int k = subgraph->members[i];
        const struct stage *stage = &subgraph->stages[k];
        if (firsts[k] >= subgraph->lengths[k])
            continue;
        int64_t first = max64(0, reach_input(&stage->reach, (struct range){firsts[k], firsts[k] + 1}).first);
        for (int j = 0; j < stage->source_count; j++)
            firsts[stage->sources[j]] = min64(firsts[stage->sources[j]], first);
    }
}

void subgraph_settle(const struct subgraph *subgraph, int64_t *counts)
{
    for (int i = subgraph->given_count; i < subgraph->count; i++) {
        int k = subgraph->members[i];
        const struct stage *stage = &subgraph->stages[k];
        counts[k] = subgraph->lengths[k];
        /* A source that has ended holds nothing back. */
        for (int j = 0; j < stage->source_count; j++)
            if (counts[stage->sources[j]] < subgraph->lengths[stage->sources[j]])
                counts[k] = min64(counts[k], reach_settled(&stage->reach, counts[stage->sources[j]]));
    }
}

void subgraph_settle_beside(const struct subgraph *subgraph, int output, int64_t end, int64_t *counts)
{
    struct range ranges[MOST_STAGES];
    double seconds = 0;
    subgraph_needs(subgraph, output, (struct range){end - 1, end}, ranges);
    for (int i = 0; i < subgraph->given_count; i++) {
        int k = subgraph->members[i];
        if (range_count(ranges[k]) > 0)
            seconds = fmax(seconds, (double)ranges[k].end / subgraph->stages[k].pace);
    }
    for (int i = 0; i < subgraph->given_count; i++) {
        int k = subgraph->members[i];
        counts[k] = llround(fmin(seconds * subgraph->stages[k].pace, (double)ENDLESS));
    }
    subgraph_settle(subgraph, counts);
}

/* What the items in `window` read through `reach`. Each end allows for the worst place within a block, and
 * the first for the rounding down of an index. */
static struct window window_through(struct window window, const struct reach *reach)
{
    double step = (double)reach->step, per = (double)reach->per, slack = (double)(reach->grid - 1);
    if (reach_is_whole(reach))
        return (struct window){1, -INFINITY, INFINITY};
    return (struct window){fmax(window.scale * step / per, 1e-300),
                           ((window.first - slack) * step + (double)reach->first - (per - 1)) / per,
                           ((window.last + slack) * step + (double)reach->last) / per};
}

void subgraph_windows(const struct subgraph *subgraph, int output, struct window *windows)
{
    for (int i = 0; i < subgraph->count; i++)
        windows[subgraph->members[i]] = (struct window){0, INFINITY, -INFINITY};
    windows[output] = (struct window){1, 0, 0};
    for (int i = subgraph->count - 1; i >= subgraph->given_count; i--) {
        const struct stage *stage = &subgraph->stages[subgraph->members[i]];
        if (windows[subgraph->members[i]].scale == 0)
            continue;
        struct window read = window_through(windows[subgraph->members[i]], &stage->reach);
        for (int j = 0; j < stage->source_count; j++) {
            struct window *all = &windows[stage->sources[j]];
            *all = (struct window){read.scale, fmin(all->first, read.first), fmax(all->last, read.last)};
        }
    }
}

int64_t subgraph_look_ahead(const struct subgraph *subgraph, int output, int stage)
{
    struct window windows[MOST_STAGES];
    subgraph_windows(subgraph, output, windows);
    return (int64_t)fmax(0, fmin(ceil(windows[stage].last), (double)ENDLESS));
}
