/* From text to a plan: parse it, lower it plainly, and run the passes. */
#include "kernels/plan/plan.h"

#include <stdlib.h>

#include "kernels/passes/passes.h"
#include "kernels/plan/compiler.h"

#define IMAGE_ALIGNMENT 256

static int copy_graph(struct graph *copy, const struct graph *graph, struct error *error)
{
    size_t bytes = (size_t)graph->count * sizeof *graph->stages;
    *copy = *graph;
    if (!(copy->stages = malloc(bytes)))
        return error_out_of_memory(error);
    memcpy(copy->stages, graph->stages, bytes);
    return 0;
}

static int make_image(const struct program *program, struct plan_image **result)
{
    size_t stage_bytes = (size_t)program->graph.count * sizeof(struct stage);
    int64_t offset = round_up((int64_t)(sizeof(struct plan_image) + stage_bytes), IMAGE_ALIGNMENT);
    struct plan_image *image = calloc(1, (size_t)(offset + program->table_bytes));
    if (!image)
        return error_out_of_memory(program->error);
    image->bytes = offset + program->table_bytes;
    image->tables_offset = offset;
    image->graph = program->graph;
    image->graph.stages = NULL;
    memcpy(image->stages, program->graph.stages, stage_bytes);
    if (program->tables)
        memcpy((char *)image + offset, program->tables, (size_t)program->table_bytes);
    *result = image;
    return 0;
}

/* Records what became of each operator, and warns of inputs that nothing reads. */
static void review(struct compiler *compiler)
{
    struct plan *plan = compiler->plan;
    bool is_needed[MOST_STAGES] = {false};
    for (int i = 0; i < plan->plain.output_count; i++)
        is_needed[plan->plain.outputs[i]] = true;
    for (int k = plan->plain.count - 1; k >= 0; k--)
        for (int i = 0; is_needed[k] && i < plan->plain.stages[k].source_count; i++)
            is_needed[plan->plain.stages[k].sources[i]] = true;
    for (int i = 0; i < plan->operator_count; i++) {
        plan->operators[i].is_needed = is_needed[plan->operators[i].plain_stage];
        plan->operators[i].is_unformed = compiler->lowering.program.unformed >> i & 1;
    }
    for (int i = 0; i < plan->plain.input_count; i++)
        if (!is_needed[i])
            fprintf(compiler->lowering.warnings, "no output depends on the input '%s'\n",
                    plan->inputs[i].name);
}

static int compile(struct compiler *compiler, struct plan_image **image)
{
    struct lowering *lowering = &compiler->lowering;
    const struct plan_request *request = lowering->request;
    struct program *program = &lowering->program;
    struct plan *plan = compiler->plan;
    struct error *error = lowering->error;
    assert(request->input_count >= 1 && request->output_count >= 1);
    if (chain_parse(request->chain, &compiler->chain, error) < 0 ||
        program_init(program, request->effort, error) < 0)
        return error->code;
    plan->inputs = calloc((size_t)request->input_count, sizeof *plan->inputs);
    plan->outputs = calloc((size_t)request->output_count + 1, sizeof *plan->outputs);
    plan->operators = calloc((size_t)compiler->chain.clause_count, sizeof *plan->operators);
    if (!plan->inputs || !plan->outputs || !plan->operators)
        return error_out_of_memory(error);
    if (compiler_add_inputs(compiler) < 0 || compiler_add_statements(compiler) < 0 ||
        compiler_add_outputs(compiler) < 0 || copy_graph(&plan->plain, &program->graph, error) < 0 ||
        passes_run(program) < 0 || compiler_add_packing(compiler) < 0 ||
        copy_graph(&plan->graph, &program->graph, error) < 0)
        return error->code;
    review(compiler);
    if (fflush(lowering->warnings) != 0)
        return error_out_of_memory(error);
    *image = NULL;
    return program_is_draft(program) ? 0 : make_image(program, image);
}

int plan_compile(const struct plan_request *request, struct plan **result, struct plan_image **image,
                 struct error *error)
{
    struct compiler *compiler = malloc(sizeof *compiler);
    struct plan *plan = calloc(1, sizeof *plan);
    FILE *warnings = compiler && plan ? open_memstream(&plan->warnings, &plan->warning_bytes) : NULL;
    int status = warnings ? 0 : error_out_of_memory(error);
    if (status == 0) {
        compiler->plan = plan;
        compiler->names.count = 0;
        compiler->lowering = (struct lowering){.request = request,
                                               .names = &compiler->names,
                                               .listing = &plan->listing,
                                               .warnings = warnings,
                                               .error = error};
        status = compile(compiler, image);
        program_release(&compiler->lowering.program);
        fclose(warnings);
    }
    free(compiler);
    if (status < 0)
        plan_destroy(plan);
    *result = status < 0 ? NULL : plan;
    return status;
}

void plan_destroy(struct plan *plan)
{
    if (!plan)
        return;
    /* The list of outputs has an empty one at its end. */
    for (struct plan_port *output = plan->outputs; output && output->item; output++)
        free(output->item);
    free(plan->inputs);
    free(plan->outputs);
    free(plan->operators);
    free(plan->listing.values);
    free(plan->listing.texts);
    free(plan->warnings);
    free(plan->plain.stages);
    free(plan->graph.stages);
    free(plan);
}

int64_t plan_bytes(const struct plan *plan)
{
    size_t bytes = (size_t)(plan->graph.count + plan->plain.count) * sizeof(struct stage) +
                   (size_t)(plan->graph.input_count + plan->graph.output_count) * sizeof(struct plan_port) +
                   (size_t)plan->operator_count * sizeof(struct plan_operator) +
                   (size_t)plan->listing.count * sizeof(double) + (size_t)plan->listing.text_bytes +
                   plan->warning_bytes;
    for (int i = 0; i < plan->graph.output_count; i++)
        bytes += strlen(plan->outputs[i].item);
    return (int64_t)bytes;
}

void plan_blame(const struct plan *plan, int stage, struct error *error)
{
    /* The map that unpacks an input counts as the work of an operator that reads it. */
    const struct graph *graph = &plan->graph;
    while (stage >= 0 && graph->stages[stage].owner == NO_OWNER)
        stage = graph_only_reader(graph, stage);
    int owner = stage < 0 ? 0 : graph->stages[stage].owner;
    if (owner < plan->operator_count)
        chain_blame(plan->operators[owner].line, "operator", owner, plan->operators[owner].text, error);
}

int64_t plan_look_ahead(const struct plan *plan, int output)
{
    struct subgraph subgraph;
    int stage = plan->graph.outputs[output];
    subgraph_of_stage(&subgraph, &plan->graph, NULL, stage);
    int input = graph_main_input(&plan->graph, stage);
    int64_t packs = subgraph_look_ahead(&subgraph, stage, input);
    return packs == ENDLESS ? ENDLESS
                            : min64(multiply_saturating(packs, plan->inputs[input].pack_items), ENDLESS - 1);
}
