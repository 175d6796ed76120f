#include "kernels/plan/plan.h"

#include <inttypes.h>
#include <stdlib.h>

#include "kernels/lowering/lowering.h"
#include "kernels/lowering/op.h"
#include "kernels/stages/matrix.h"
#include "kernels/stages/polyphase.h"

#define MOST_CHANNELS 65536
#define IMAGE_ALIGNMENT 256

static int describe_input(struct lowering *lowering)
{
    const struct plan_request *request = lowering->request;
    struct signal *signal = &lowering->signal;
    if (!*request->format)
        return lowering_fail(lowering, "the input's sample format is not known; give one (--format)");
    if (format_parse(request->format, &lowering->program.item.format, lowering->error) < 0 ||
        signal_unit_parse(request->unit, &signal->unit, lowering->error) < 0)
        return -EINVAL;
    if (request->channels < 1 || request->channels > MOST_CHANNELS)
        return lowering_fail(lowering, "%" PRId64 " channels: the limit is 1 to %d", request->channels,
                             MOST_CHANNELS);
    if (request->rate_hz < 0 || !ratio_from_double(request->rate_hz, &signal->rate))
        return lowering_fail(lowering, "%g Hz is not a usable sample rate", request->rate_hz);
    if (!isfinite(request->center_hz))
        return lowering_fail(lowering, "the centre frequency is not finite");

    signal->center_hz = request->center_hz;
    if (lowering_is_complex(lowering))
        signal->unit = UNIT_AMPLITUDE;
    if (request->channels > 1 || request->channel_axis)
        signal->axes[signal->rank++] =
            (struct axis){.label = {"channel", AXIS_INDEX, 1}, .length = request->channels};
    lowering->program.item.cells = request->channels;
    return map_append_unpack(&lowering->program);
}

/* The rate follows from the stages, and power is never complex, so no operator has to see to either. */
static int follow_stages(struct lowering *lowering)
{
    struct signal *signal = &lowering->signal;
    signal->rate = lowering->plan->input.rate;
    for (int k = 0; k < lowering->program.count; k++) {
        const struct reach *reach = &lowering->program.stages[k].reach;
        struct ratio change = reach->step == ENDLESS ? ratio_make(0, 1) : ratio_make(reach->per, reach->step);
        if (!ratio_multiply(signal->rate, change, &signal->rate))
            return lowering_fail(lowering, "the sample rate can no longer be kept exact");
    }
    if (lowering_is_complex(lowering) && signal_holds_power(signal))
        signal->unit = UNIT_AMPLITUDE;
    return 0;
}

/* A stage that has taken over others counts as the work of the operator that merged them. */
static void follow_merge(struct lowering *lowering, const struct plan_step *latest)
{
    int merged = lowering->program.merged_stage;
    for (struct plan_step *step = lowering->plan->steps; merged && step < latest; step++) {
        step->is_merged |= step->end_stage > merged;
        step->end_stage = (int)min64(step->end_stage, merged);
    }
    lowering->program.merged_stage = 0;
}

static int lower_clause(struct lowering *lowering, const struct clause *clause, struct plan_step *step)
{
    int64_t table_bytes = lowering->program.table_bytes;
    lowering->clause = clause;
    lowering->signal.searched_rank = 0;
    lowering->op = op_find(clause->name, lowering->error);
    if (!lowering->op || args_check(lowering) < 0 || lowering->op->lower(lowering) < 0 ||
        follow_stages(lowering) < 0)
        return lowering->error->code;
    *step = (struct plan_step){.end_stage = lowering->program.count,
                               .is_complex = lowering_is_complex(lowering),
                               .table_bytes = lowering->program.table_bytes - table_bytes,
                               .signal = lowering->signal};
    /* A bank that only mixes may yet become the next operator's filter, and so counts as that one's stage. */
    step->cells = lowering->program.item.cells;
    step->end_stage -= polyphase_only_shifts(&lowering->program.stages[step->end_stage - 1]);
    follow_merge(lowering, step);
    memcpy(step->text, clause->quoted, sizeof step->text);
    return 0;
}

static int pack_output(struct lowering *lowering)
{
    const char *name = lowering->request->out_format;
    bool is_complex = lowering_is_complex(lowering);
    struct format format = format_native(is_complex);
    if (*name && format_parse(name, &format, lowering->error) < 0)
        return -EINVAL;
    if (format.is_complex && !is_complex)
        return lowering_fail(lowering, "the chain's output is real, but %s is complex; write r%s", name,
                             name + 1);
    if (!format.is_complex && is_complex)
        return lowering_fail(
            lowering,
            "the chain's output is complex, but %s is real; write c%s, or end the chain with "
            "'real' or 'magnitude'",
            name, name + 1);
    return map_append_pack(&lowering->program, format);
}

static int make_image(const struct program *program, struct plan *plan, struct plan_image **result)
{
    size_t stage_bytes = (size_t)program->count * sizeof(struct stage);
    int64_t offset = round_up((int64_t)(sizeof(struct plan_image) + stage_bytes), IMAGE_ALIGNMENT);
    struct plan_image *image = calloc(1, (size_t)(offset + program->table_bytes));
    plan->stages = malloc(stage_bytes);
    if (!image || !plan->stages) {
        free(image);
        return error_out_of_memory(program->error);
    }
    plan->stage_count = image->stage_count = program->count;
    image->bytes = offset + program->table_bytes;
    image->tables_offset = offset;
    memcpy(plan->stages, program->stages, stage_bytes);
    memcpy(image->stages, program->stages, stage_bytes);
    if (program->tables)
        memcpy((char *)image + offset, program->tables, (size_t)program->table_bytes);
    *result = image;
    return 0;
}

static int compile(struct lowering *lowering, struct parsed_chain *chain, struct plan *plan,
                   struct plan_image **image)
{
    struct error *error = lowering->error;
    if (chain_parse(lowering->request->chain, chain, error) < 0 || describe_input(lowering) < 0)
        return error->code;
    plan->input = lowering->signal;
    plan->step_count = chain->count;
    plan->steps = calloc((size_t)chain->count, sizeof *plan->steps);
    if (!plan->steps)
        return error_out_of_memory(error);
    for (int i = 0; i < chain->count; i++) {
        if (lower_clause(lowering, &chain->clauses[i], &plan->steps[i]) < 0) {
            clause_blame(&chain->clauses[i], i, error);
            return error->code;
        }
    }
    return pack_output(lowering) < 0 ? error->code : make_image(&lowering->program, plan, image);
}

int plan_compile(const struct plan_request *request, struct plan **result, struct plan_image **image,
                 struct error *error)
{
    struct parsed_chain *chain = malloc(sizeof *chain);
    struct plan *plan = calloc(1, sizeof *plan);
    struct lowering lowering = {.request = request, .program.error = error, .plan = plan, .error = error};
    int status = chain && plan ? compile(&lowering, chain, plan, image) : error_out_of_memory(error);
    program_release(&lowering.program);
    free(chain);
    if (status < 0)
        plan_destroy(plan);
    *result = status < 0 ? NULL : plan;
    return status;
}

void plan_destroy(struct plan *plan)
{
    if (!plan)
        return;
    free(plan->listed);
    free(plan->steps);
    free(plan->stages);
    free(plan);
}

const struct plan_step *plan_step_of(const struct plan *plan, int stage)
{
    int i = 0;
    while (i + 1 < plan->step_count && plan->steps[i].end_stage <= stage)
        i++;
    /* The size of a covariance is its own doing, even where it is explained with the sum after it. */
    return &plan->steps[i - covariance_sums(&plan->stages[stage])];
}
