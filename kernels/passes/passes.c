#include "kernels/passes/passes.h"

#define LISTED(name) name,

int passes_run(struct program *program)
{
    static int (*const passes[])(struct program *) = {EVERY_GRAPH_PASS(LISTED)};
    for (size_t i = 0; i < ARRAY_LENGTH(passes); i++) {
        if (passes[i](program) < 0)
            return program->error->code;
        /* A pass leaves the stages that it has bypassed where they are. */
        pass_drop_unread(program);
    }
    graph_set_paces(&program->graph);
    graph_assert_sound(&program->graph);
    return 0;
}

int pass_drop_unread(struct program *program)
{
    for (int k = program->graph.count - 1; k >= program->graph.input_count; k--)
        if (graph_reader_count(&program->graph, k) == 0)
            program_remove(program, k);
    return 0;
}
