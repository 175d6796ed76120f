/* Each pass, where it applies and where something else reads the array that it would leave out. */
#include "tests/unit/unit.h"

#include "kernels/passes/passes.h"

#define KIND_NAME(kind, name) [kind] = #name,

static const char *const kind_names[] = {EVERY_STAGE(KIND_NAME)};

/* A device whose transforms, filters and formulas take on all that they can. */
static unsigned generous_traits(const struct stage *stage)
{
    unsigned after = TAKES_FINISH | (stage->kind == STAGE_SPECTRUM ? TAKES_PARTIAL : 0);
    if (stage->kind == STAGE_SPECTRUM || stage->kind == STAGE_POLYPHASE)
        return TAKES_PACKED | TAKES_SHIFT | after;
    return stage->kind == STAGE_FORMULA ? TAKES_PACKED : 0;
}

struct example {
    const char *chain; /* of 4 channels of ci16. If it starts by defining `a`, that is an output too */
    const char *stages;
};

/* The kinds of the stages. With `traits`, `>` marks one that its reader does, `<` one that its source does,
 * and `~` one whose first step its source does. */
static void check(struct example example, unsigned (*traits)(const struct stage *))
{
    static const char *const marks[] = {[FUSED_NOWHERE] = "",
                                        [FUSED_INTO_READER] = ">",
                                        [FUSED_INTO_SOURCE] = "<",
                                        [FUSED_FIRST_STEP_INTO_SOURCE] = "~"};
    struct plan_request request = plan_request_of(example.chain, "ci16", 1e6, 4);
    if (strncmp(example.chain, "a =", 3) == 0)
        request.outputs[request.output_count++] = (struct output_request){"a", ""};
    struct plan *plan = compile(&request);
    uint8_t fusions[MOST_STAGES] = {FUSED_NOWHERE};
    char text[512];
    if (traits)
        passes_fuse_kernels(&plan->graph, traits, fusions);
    FILE *out = fmemopen(text, sizeof text, "w");
    for (int k = 1; k < plan->graph.count; k++)
        fprintf(out, "%s%s%s", k > 1 ? " " : "", marks[fusions[k]], kind_names[plan->graph.stages[k].kind]);
    fclose(out);
    plan_destroy(plan);
    if (strcmp(text, example.stages) != 0)
        fail_msg("'%s' gives: %s", example.chain, text);
}

static void graph_passes(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {"unread = fft size=64; conj", "map"},
        {"b = delay samples=1; delay samples=2 | expr x + b", "map map delay delay formula map"},

        {"conj | gain factor=2 | power | db", "map"},
        {"a = conj; a | power", "map map map"},

        {"shift freq=1k,2k | decimate factor=8 taps=1,1", "map polyphase map"},
        {"a = shift freq=1k,2k; a | decimate factor=8 taps=1,1", "map polyphase polyphase map map"},

        {"fir cutoff=10k width=1k | power | frame size=64 | integrate count=7200",
         "map convolve partial total map"},
        {"a = fir cutoff=10k width=1k | power; a | frame size=64 | integrate count=7200",
         "map convolve map frame partial partial partial total map map"},

        {"covariance | integrate count=16", "map covariance total map"},
        {"a = covariance; a | integrate count=16", "map covariance partial total map map"},

        {"integrate count=1000", "map partial partial total map"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(examples); i++)
        check(examples[i], NULL);
}

static void kernel_passes(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {"fft size=64", ">map spectrum <map"},
        {"shift freq=1k | fft size=64", ">map spectrum <map"},
        {"conj | fft size=64", "map spectrum <map"},
        {"a = shift freq=1k; a | fft size=64", "map spectrum <map map"},
        {"shift freq=1k | expr x * x", "map formula <map"},

        {"fft size=64 | power", ">map spectrum <map"},
        {"fft size=64 | power | db", ">map spectrum ~map"},
        {"a = fft size=64; a | power", ">map spectrum map map"},

        {"fft size=64 | power | integrate count=8", ">map spectrum <map <partial total <map"},
        {"fft size=64 | magnitude | integrate count=8", ">map spectrum <map partial total <map"},
        {"a = fft size=64 | power; a | integrate count=8", ">map spectrum <map partial total <map map"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(examples); i++)
        check(examples[i], generous_traits);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(graph_passes), cmocka_unit_test(kernel_passes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
