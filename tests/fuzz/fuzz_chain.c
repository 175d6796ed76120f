/* Parses and plans a chain, and if it is a cheap one, runs a shard of it. */
#include "tests/fuzz/fuzz.h"

#include "kernels/cpu/cpu.h"
#include "kernels/plan/plan.h"

#define LENGTH 257

/* Each array is exactly as large as the geometry says, so the sanitizer sees any stage that strays. */
static void run(const struct plan_image *image)
{
    int64_t lengths[MOST_STAGES + 1];
    struct slice slice = slice_make(image->stages, image->stage_count, LENGTH, lengths);
    struct range outputs = {lengths[slice.count] / 3, lengths[slice.count]};
    struct shard_cost cost = slice_cost(slice, range_count(outputs));
    if (range_count(outputs) == 0 || cost.largest_bytes > MIB || cost.flops > 1e6)
        return;
    struct cpu cpu = {0};
    struct stage_call call = {.tables = plan_image_tables(image),
                              .in_range = slice_input(slice, outputs),
                              .out_range = outputs,
                              .records = 1,
                              .tally = &(struct tally){0}};
    void *in = calloc((size_t)range_count(call.in_range), (size_t)item_bytes(slice.stages->in));
    call.in = in;
    call.out = malloc((size_t)cost.out_bytes);
    cpu_run(&cpu, slice, &call);
    cpu_release(&cpu);
    free(in);
    free(call.out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *chain = fuzz_text(data, size), text[4096];
    struct plan_request request = {chain, size % 2 ? "ci16" : "rf32", "", size % 7 ? 1e6 : 0,
                                   0,     (int64_t)(1 + size % 3)};
    struct plan *plan;
    struct plan_image *image;
    struct error error;
    if (plan_compile(&request, &plan, &image, &error) == 0) {
        FILE *out = fmemopen(text, sizeof text, "w");
        plan_explain(plan, size % 5 ? LENGTH : ENDLESS, out);
        fclose(out);
        run(image);
        plan_destroy(plan);
        free(image);
    }
    free(chain);
    return 0;
}
