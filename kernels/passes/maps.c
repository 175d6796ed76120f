/* The passes on pointwise work. */
#include "kernels/passes/passes.h"
#include "kernels/stages/map.h"
#include "kernels/stages/polyphase.h"

static bool unpacks_input(const struct stage *stage)
{
    return stage->kind == STAGE_MAP && map_of(stage)->reads_input;
}

int pass_unpack_for_each_reader(struct program *program)
{
    struct graph *graph = &program->graph;
    for (int k = graph->input_count; k < graph->count; k++) {
        for (int i = 0; i < graph->stages[k].source_count; i++) {
            int source = graph->stages[k].sources[i];
            if (!unpacks_input(&graph->stages[source]) || graph_reader_count(graph, source) == 1)
                continue;
            int copy = k++;
            if (program_insert(program, copy, graph->stages[source]) < 0)
                return program->error->code;
            graph->stages[k].sources[i] = (uint8_t)copy;
        }
    }
    return 0;
}

int pass_merge_maps(struct program *program)
{
    struct graph *graph = &program->graph;
    for (int k = graph->input_count; k < graph->count; k++) {
        const struct stage *second = &graph->stages[k];
        int source = second->sources[0];
        struct stage *first = &graph->stages[source];
        if (second->kind != STAGE_MAP || first->kind != STAGE_MAP || graph_only_reader(graph, source) != k ||
            map_of(first)->count + map_of(second)->count > MAP_MOST_STEPS)
            continue;
        map_extend(first, second);
        program_redirect(program, k, source);
        program_remove(program, k--);
    }
    return 0;
}

int pass_shift_within_filters(struct program *program)
{
    struct graph *graph = &program->graph;
    for (struct stage *stage = graph->stages + graph->input_count; stage < graph->stages + graph->count;
         stage++) {
        const struct stage *source = &graph->stages[stage->sources[0]];
        if (stage->kind == STAGE_POLYPHASE && polyphase_only_shifts(source) &&
            !polyphase_only_shifts(stage) && !stage->holds_edges && polyphase_of(stage)->routing.fan_out == 1)
            polyphase_take_bank(stage, source);
    }
    return 0;
}
