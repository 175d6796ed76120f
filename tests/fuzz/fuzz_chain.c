/* Parses and plans a chain, and if it is a cheap one, runs a shard of it. The chain may read a second input
 * `ref`. If it defines `a`, that is an output too. What follows a NUL is the JSON of the first input's item.
 */
#include "tests/fuzz/fuzz.h"

#include "kernels/cpu/cpu.h"
#include "kernels/graph/cost.h"
#include "kernels/plan/plan.h"
#include "syntax/arrays.h"

#define LENGTH 257

/* Each array is exactly as large as the geometry says, so the sanitizer sees any stage that strays. */
static void run_shard(const struct plan_image *image, const struct subgraph *subgraph,
                      const struct range *ranges, int64_t records)
{
    struct array arrays[MOST_STAGES] = {0};
    uint8_t with_memory[MOST_STAGES];
    int count = subgraph->given_count + subgraph->output_count;
    memcpy(mempcpy(with_memory, subgraph->members, (size_t)subgraph->given_count), subgraph->outputs,
           (size_t)subgraph->output_count);
    for (int i = 0; i < count; i++) {
        int k = with_memory[i];
        struct item item = image->stages[k].out;
        void *data = calloc((size_t)(records * range_count(ranges[k])), (size_t)item_bytes(item));
        arrays[k] = (struct array){data, ranges[k], item};
    }
    void *ffts[MOST_STAGES] = {0};
    for (int k = 0; k < image->graph.count; k++)
        if (image->stages[k].fft_size && range_count(ranges[k]) > 0)
            ffts[k] = cpu_fft_make(image->stages[k].fft_size);
    struct cpu cpu = {0};
    struct graph graph = plan_image_graph(image);
    uint8_t fusions[MOST_STAGES];
    cpu_fuse_kernels(&graph, fusions);
    struct tally tally = {0};
    cpu_run(&cpu, fusions,
            &(struct shard_call){subgraph, arrays, plan_image_tables(image), records, &tally, ffts});
    cpu_release(&cpu);
    for (int k = 0; k < image->graph.count; k++)
        cpu_fft_destroy(ffts[k]);
    for (int i = 0; i < count; i++)
        free(arrays[with_memory[i]].data);
}

static void run(const struct plan_image *image, int64_t records)
{
    struct graph graph = plan_image_graph(image);
    int64_t lengths[MOST_STAGES] = {LENGTH, LENGTH - 20};
    bool is_given[MOST_STAGES] = {true, graph.input_count > 1};
    struct range ranges[MOST_STAGES] = {0};
    struct subgraph subgraph;
    graph_lengths(&graph, lengths);
    subgraph_init(&subgraph, graph.stages, lengths);
    for (int i = 0; i < graph.output_count; i++)
        subgraph_add_output(&subgraph, graph.outputs[i]);
    subgraph_find_members(&subgraph, is_given);
    subgraph_clear(&subgraph, ranges);
    for (int i = 0; i < graph.output_count; i++)
        ranges[graph.outputs[i]] =
            (struct range){lengths[graph.outputs[i]] / (3 + i), lengths[graph.outputs[i]]};
    subgraph_spread(&subgraph, ranges);
    struct shard_cost cost = cost_of_ranges(&subgraph, ranges);
    if (range_count(ranges[graph.outputs[0]]) > 0 && cost.array_bytes <= MIB && cost.flops <= 1e6)
        run_shard(image, &subgraph, ranges, records);
}

static void scan_for_arrays(const char *chain)
{
    static struct parsed_chain parsed;
    struct excerpt names[4];
    struct error error;
    if (chain_parse(chain, &parsed, &error) == 0)
        chain_list_arrays(&parsed, names, ARRAY_LENGTH(names), &error);
}

/* A draft must foretell the outcome. `plan` is NULL if that was `error`. */
static void check_draft(struct plan_request request, const struct plan *plan, const struct error *error)
{
    struct plan *draft;
    struct plan_image *image = NULL;
    struct error draft_error;
    request.effort.draft_past_bytes = 1;
    plan_compile(&request, &draft, &image, &draft_error);
    assert(!draft == !plan);
    assert(plan || strcmp(error->text, draft_error.text) == 0);
    assert(!plan || draft->graph.count == plan->graph.count);
    for (int k = 0; plan && k < plan->graph.count; k++) {
        const struct stage *ours = &draft->graph.stages[k], *theirs = &plan->graph.stages[k];
        assert(ours->kind == theirs->kind && ours->out.cells == theirs->out.cells &&
               ours->fft_size == theirs->fft_size &&
               memcmp(&ours->reach, &theirs->reach, sizeof ours->reach) == 0);
    }
    plan_destroy(draft);
    free(image);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const double values[6] = {1, -2, 0.5, 3, 0, 1e3};
    const struct named_array arrays[] = {{"h", values, {3}, 1, false}, {"c", values, {2}, 1, true}};
    char *chain = fuzz_text(data, size), text[4096];
    struct plan_request request =
        plan_request_of(chain, size % 2 ? "ci16" : "rf32", size % 7 ? 1e6 : 0, (int64_t)(1 + size % 3));
    request.arrays = arrays;
    request.array_count = ARRAY_LENGTH(arrays);
    if (strstr(chain, "ref")) {
        request.inputs[request.input_count++] = request.inputs[0];
        request.inputs[1].name = "ref";
    }
    if (strncmp(chain, "a =", 3) == 0)
        request.outputs[request.output_count++] = (struct output_request){"a", ""};
    if (strlen(chain) < size) {
        request.inputs->item = chain + strlen(chain) + 1;
        request.inputs->channels = 0;
    }
    scan_for_arrays(chain);

    struct plan *plan;
    struct plan_image *image;
    struct error error;
    plan_compile(&request, &plan, &image, &error);
    check_draft(request, plan, &error);
    if (plan) {
        FILE *out = fmemopen(text, sizeof text, "w");
        plan_explain(plan, size % 5 ? LENGTH : ENDLESS, out);
        fclose(out);
        run(image, size % 11 < 3 ? 2 : 1);
        plan_destroy(plan);
        free(image);
    }
    free(chain);
    return 0;
}
