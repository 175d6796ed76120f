/* The text of `gpudsp explain`. */
#include <inttypes.h>

#include "base/quantity.h"
#include "kernels/plan/plan.h"

#define FIELD "    %-12s"
/* What a GPU keeps up with: the kernels do about 16e12 operations a second on an H100, whose link brings 50
 * GB. */
#define MOST_FLOPS_A_BYTE 320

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

static void print_look_ahead(int64_t items, double rate_hz, FILE *out)
{
    if (items == ENDLESS)
        fprintf(out, FIELD "the whole record\n", "look-ahead");
    else if (items > 0 && rate_hz > 0)
        fprintf(out, FIELD "%" PRId64 " (%s)\n", "look-ahead", items,
                quantity_text((double)items / rate_hz, "s").text);
    else if (items > 0)
        fprintf(out, FIELD "%" PRId64 "\n", "look-ahead", items);
}

/* The operator in whose result a stage's work first shows. */
static int shown_owner(const struct plan *plan, int stage)
{
    const struct graph *graph = &plan->graph;
    while (graph->stages[stage].owner != NO_OWNER &&
           plan->operators[graph->stages[stage].owner].is_unformed && graph_only_reader(graph, stage) >= 0)
        stage = graph_only_reader(graph, stage);
    return graph->stages[stage].owner;
}

/* The most along any path through those of the graph's stages that come from one operator. */
static int64_t look_ahead_of(const struct plan *plan, int owner)
{
    double ahead[MOST_STAGES], most = 0;
    for (int k = 0; k < MOST_STAGES; k++)
        ahead[k] = -INFINITY;
    for (int k = plan->graph.count - 1; k >= 0; k--) {
        const struct stage *stage = &plan->graph.stages[k];
        const struct reach *reach = &stage->reach;
        if (shown_owner(plan, k) != owner)
            continue;
        double items = ahead[k] == -INFINITY ? 0 : ahead[k];
        items = ((items + (double)reach->grid - 1) * (double)reach->step + (double)reach->last) /
                (double)reach->per;
        for (int i = 0; i < stage->source_count; i++) {
            ahead[stage->sources[i]] = fmax(ahead[stage->sources[i]], items);
            most = shown_owner(plan, stage->sources[i]) == owner ? most : fmax(most, items);
        }
    }
    return (int64_t)fmin(ceil(most), (double)ENDLESS);
}

static void print_operator(const struct plan *plan, int index, const int64_t *lengths, FILE *out)
{
    const struct plan_operator *record = &plan->operators[index];
    struct item item = plan->plain.stages[record->plain_stage].out;
    fprintf(out, "%s%s%s\n", record->reads, *record->reads ? " | " : "", record->text);
    print_signal(&record->signal, item.format.is_complex ? "complex" : "real", lengths[record->plain_stage],
                 out);
    if (*record->defines)
        fprintf(out, FIELD "%s\n", "name", record->defines);
    if (!record->is_needed) {
        fprintf(out, FIELD "none: no output needs it\n", "method");
        return;
    }
    for (const struct stage *stage = plan->graph.stages; stage < plan->graph.stages + plan->graph.count;
         stage++)
        if (stage->owner == index && *stage->note)
            fprintf(out, FIELD "%s\n", "method", stage->note);
    print_look_ahead(look_ahead_of(plan, index), record->input_rate_hz, out);
    if (record->is_unformed)
        fprintf(out, FIELD "none: a later stage sums it as it is formed", "memory");
    else
        fprintf(out, FIELD "%s an item", "memory", quantity_bytes_text(item_bytes(item)).text);
    if (record->table_bytes)
        fprintf(out, ", %s of coefficients", quantity_bytes_text(record->table_bytes).text);
    fputc('\n', out);
}

static void print_port(const char *what, const struct plan_port *port, bool is_named, int64_t length,
                       FILE *out)
{
    fprintf(out, "%s%s%s\n", what, is_named ? " " : "", is_named ? port->name : "");
    print_signal(&port->signal, format_name(port->format).text, length, out);
}

static void print_speed(const struct plan *plan, FILE *out)
{
    const struct graph *graph = &plan->graph;
    double samples = 0, flops = 0, bytes_up = 0, bytes_down = 0; /* a second */
    for (const struct stage *stage = graph->stages; stage < graph->stages + graph->count; stage++)
        flops += stage->pace * (double)stage->out.cells * stage->flops;
    for (int i = 0; i < graph->input_count; i++) {
        samples += plan->plain.stages[i].pace * (double)plan->plain.stages[i].out.cells;
        bytes_up += stage_bytes_a_second(&graph->stages[i]);
    }
    for (int i = 0; i < graph->output_count; i++)
        bytes_down += stage_bytes_a_second(&graph->stages[graph->outputs[i]]);
    double flops_a_byte = flops / fmax(bytes_up, bytes_down);
    fprintf(out, FIELD "%.0f operations a sample, %.0f a byte moved: on a GPU, %s binds it\n", "speed",
            flops / samples, flops_a_byte, flops_a_byte > MOST_FLOPS_A_BYTE ? "arithmetic" : "the link");
}

static void find_lengths(const struct graph *plain, int64_t length, int64_t *lengths)
{
    for (int k = 0; k < plain->count; k++)
        lengths[k] = length;
    if (length == ENDLESS)
        return;
    for (int k = 1; k < plain->input_count; k++)
        lengths[k] =
            llround(fmin((double)length * plain->stages[k].pace / plain->stages->pace, (double)ENDLESS));
    graph_lengths(plain, lengths);
}

void plan_explain(const struct plan *plan, int64_t length, FILE *out)
{
    const struct graph *plain = &plan->plain;
    int64_t lengths[MOST_STAGES] = {0};
    if (length != ENDLESS)
        length = clamp64(multiply_saturating(length, plan->inputs->pack_items) - plan->inputs->dropped_items,
                         0, ENDLESS - 1);
    find_lengths(plain, length, lengths);
    for (int i = 0; i < plain->input_count; i++)
        print_port("input", &plan->inputs[i], plain->input_count > 1, lengths[i], out);
    for (int i = 0; i < plan->operator_count; i++)
        print_operator(plan, i, lengths, out);
    for (int i = 0; i < plain->output_count; i++) {
        int stage = plain->outputs[i];
        print_port("output", &plan->outputs[i], *plan->outputs[i].name, lengths[stage], out);
        print_look_ahead(plan_look_ahead(plan, i),
                         ratio_to_double(plan->inputs[graph_main_input(plain, stage)].signal.rate), out);
    }
    print_speed(plan, out);
}
