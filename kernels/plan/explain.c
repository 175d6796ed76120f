/* The text of `gpudsp explain`. */
#include <inttypes.h>

#include "base/quantity.h"
#include "kernels/plan/plan.h"

#define FIELD "    %-12s"

static void print_signal(const struct signal *signal, const char *type, int64_t length, FILE *out)
{
    fprintf(out, FIELD "%s %s [time", "gives", type, signal_unit_name(signal->unit));
    if (length != ENDLESS)
        fprintf(out, " %" PRId64, length);
    for (int i = 0; i < signal->rank; i++)
        fprintf(out, ", %s %" PRId64, signal->axes[i].label.name, signal->axes[i].length);
    fputc(']', out);
    if (signal_has_rate(signal))
        fprintf(out, " at %s", quantity_text(ratio_to_double(signal->rate), "Hz").text);
    if (signal->center_hz != 0)
        fprintf(out, ", centred on %s", quantity_text(signal->center_hz, "Hz").text);
    fputc('\n', out);
}

static void print_look_ahead(struct slice stages, const struct signal *input, FILE *out)
{
    int64_t items = slice_look_ahead(stages);
    if (items == ENDLESS)
        fprintf(out, FIELD "the whole record\n", "look-ahead");
    else if (items > 0 && signal_has_rate(input))
        fprintf(out, FIELD "%" PRId64 " (%s)\n", "look-ahead", items,
                quantity_text((double)items / ratio_to_double(input->rate), "s").text);
    else if (items > 0)
        fprintf(out, FIELD "%" PRId64 "\n", "look-ahead", items);
}

static void print_step(const struct plan_step *step, struct slice stages, const struct signal *input,
                       FILE *out)
{
    struct item item = {step->cells, format_native(step->is_complex)};
    fprintf(out, "%s\n", step->text);
    print_signal(&step->signal, step->is_complex ? "complex" : "real",
                 step->is_merged ? ENDLESS : stages.lengths[stages.count], out);
    for (int k = 0; k < stages.count; k++)
        if (*stages.stages[k].note)
            fprintf(out, FIELD "%s\n", "method", stages.stages[k].note);
    print_look_ahead(stages, input, out);
    if (step->is_merged)
        fprintf(out, FIELD "none: a later stage sums it as it is formed", "memory");
    else
        fprintf(out, FIELD "%s an item", "memory", quantity_bytes_text(item_bytes(item)).text);
    if (step->table_bytes)
        fprintf(out, ", %s of coefficients", quantity_bytes_text(step->table_bytes).text);
    fputc('\n', out);
}

void plan_explain(const struct plan *plan, int64_t length, FILE *out)
{
    int64_t lengths[MOST_STAGES + 1];
    struct slice whole = slice_make(plan->stages, plan->stage_count, length, lengths);
    fputs("input\n", out);
    print_signal(&plan->input, format_name(plan_input_item(plan).format).text, length, out);

    const struct signal *input = &plan->input;
    for (int i = 0, first = 1; i < plan->step_count; i++) {
        const struct plan_step *step = &plan->steps[i];
        print_step(step, slice_part(whole, first, step->end_stage), input, out);
        first = step->end_stage;
        input = &step->signal;
    }

    fputs("output\n", out);
    print_signal(input, format_name(plan_output_item(plan).format).text, lengths[whole.count], out);
    print_look_ahead(whole, &plan->input, out);
}
