#include "kernels/graph/graph.h"

/* Paces stay within these, so that their quotients are finite. No signal that can be joined comes near. */
#define LEAST_PACE 1e-140
#define MOST_PACE 1e140

static int64_t most_length(const struct graph *graph, int stage, const int64_t *lengths)
{
    struct length_limit limit = graph->stages[stage].limit;
    for (int i = 0; i < limit.stages_back; i++)
        stage = graph->stages[stage].sources[0];
    if (limit.stages_back == 0 || lengths[stage] == ENDLESS)
        return ENDLESS;
    return reach_length(&(struct reach){.step = limit.step, .per = limit.per, .bias = limit.step - 1},
                        lengths[stage]);
}

static int64_t stage_length(const struct stage *stage, const int64_t *lengths)
{
    int64_t shortest = ENDLESS;
    for (int i = 0; i < stage->source_count; i++)
        shortest = min64(shortest, lengths[stage->sources[i]]);
    if (shortest == ENDLESS && !reach_is_whole(&stage->reach))
        return ENDLESS;
    return reach_length(&stage->reach, shortest);
}

void graph_lengths(const struct graph *graph, int64_t *lengths)
{
    for (int k = graph->input_count; k < graph->count; k++)
        lengths[k] = min64(stage_length(&graph->stages[k], lengths), most_length(graph, k, lengths));
}

static bool reads(const struct stage *reader, int stage)
{
    return memchr(reader->sources, stage, (size_t)reader->source_count) != NULL;
}

int graph_reader_count(const struct graph *graph, int stage)
{
    int count = memchr(graph->outputs, stage, (size_t)graph->output_count) != NULL;
    for (int k = stage + 1; k < graph->count; k++)
        count += reads(&graph->stages[k], stage);
    return count;
}

int graph_only_reader(const struct graph *graph, int stage)
{
    if (graph_reader_count(graph, stage) != 1)
        return -1;
    for (int k = stage + 1; k < graph->count; k++)
        if (reads(&graph->stages[k], stage))
            return k;
    return -1;
}

int graph_main_input(const struct graph *graph, int stage)
{
    while (stage >= graph->input_count)
        stage = graph->stages[stage].sources[0];
    return stage;
}

static double change_of_rate(const struct stage *stage)
{
    return (double)stage->reach.per / (double)stage->reach.step;
}

double graph_ratio(const struct graph *graph, int stage)
{
    if (stage < graph->input_count)
        return 1;
    return graph_ratio(graph, graph->stages[stage].sources[0]) * change_of_rate(&graph->stages[stage]);
}

void graph_set_paces(struct graph *graph)
{
    for (struct stage *stage = graph->stages + graph->input_count; stage < graph->stages + graph->count;
         stage++) {
        double pace = graph->stages[stage->sources[0]].pace * change_of_rate(stage);
        stage->pace = fmin(fmax(pace, LEAST_PACE), MOST_PACE);
    }
}

static void assert_sound_stage(const struct graph *graph, int index)
{
    const struct stage *stage = &graph->stages[index];
    const struct reach *reach = &stage->reach;
    assert(stage->kind < STAGE_KINDS && stage->source_count >= 1 && stage->source_count <= MOST_SOURCES);
    for (int i = 0; i < stage->source_count; i++)
        assert(stage->sources[i] < index);
    struct item given = graph->stages[stage->sources[0]].out;
    assert(given.cells == stage->in.cells && item_bytes(given) == item_bytes(stage->in));
    assert(reach->step > 0 && reach->per > 0 && reach->grid > 0);
    /* An output is known to exist once its last input does. The sizes of rings rely on that. */
    assert(reach->step - reach->bias - 1 <= reach->last);
    /* Whatever reads past an end of the signal then also reads the item that it holds. */
    assert(!stage->holds_edges || (stage->source_count == 1 && reach->first <= 0 && reach->last >= 0));
    assert(graph_reader_count(graph, index) > 0);
}

void graph_assert_sound(const struct graph *graph)
{
    for (int k = 0; k < graph->input_count; k++)
        assert(graph->stages[k].kind == STAGE_INPUT && graph->stages[k].pace > 0);
    for (int k = graph->input_count; k < graph->count; k++)
        assert_sound_stage(graph, k);
    for (int i = 0; i < graph->output_count; i++)
        assert(graph->outputs[i] >= graph->input_count && graph_reader_count(graph, graph->outputs[i]) == 1);
}
