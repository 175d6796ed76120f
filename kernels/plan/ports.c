#include <inttypes.h>
#include <stdlib.h>

#include "kernels/lowering/item.h"
#include "kernels/plan/compiler.h"
#include "kernels/stages/map.h"
#include "kernels/stages/packing.h"

#define MOST_CHANNELS 65536

/* ---- Inputs ---- */

static int describe_axes(struct lowering *lowering, const struct input_request *input, struct signal *signal)
{
    if (input->channels < 1 || input->channels > MOST_CHANNELS)
        return lowering_fail(lowering, "%" PRId64 " channels: the limit is 1 to %d", input->channels,
                             MOST_CHANNELS);
    bool has_channels = input->channels > 1 || input->channel_axis;
    if (*input->item && has_channels)
        return lowering_fail(lowering, "both channels and the axes of an item are given; give one of them");
    if (has_channels)
        signal->axes[signal->rank++] =
            (struct axis){.label = {"channel", AXIS_INDEX, 1}, .length = input->channels};
    return *input->item ? item_parse(input->item, signal, lowering->listing, lowering->error) : 0;
}

static bool needs_unpacking(const struct input_request *input, struct format format)
{
    return format.packed_bits || input->level_count;
}

static int check_packing(struct lowering *lowering, const struct input_request *input,
                         const struct plan_port *port)
{
    int bits = format_bits(port->format);
    if (input->level_count && bits > MOST_LEVEL_BITS)
        return lowering_fail(lowering, "levels are for formats of up to %d bits, and %s has %d",
                             MOST_LEVEL_BITS, input->format, bits);
    if (input->level_count && input->level_count != 1 << bits)
        return lowering_fail(lowering, "%s has %d codes, and needs a level for each, not %" PRId64,
                             input->format, 1 << bits, input->level_count);
    if (max64(input->drop_first, input->drop_last) >= port->pack_items)
        return lowering_fail(lowering, "a pack has %d items, so at most %d can be dropped at an end",
                             port->pack_items, port->pack_items - 1);
    return 0;
}

static int describe_input(struct lowering *lowering, const struct input_request *input,
                          struct plan_port *port)
{
    struct signal *signal = &port->signal;
    struct format format;
    if (!*input->format)
        return lowering_fail(lowering, "the input's sample format is not known; give one (--format)");
    if (format_parse(input->format, &format, lowering->error) < 0 ||
        signal_unit_parse(input->unit, &signal->unit, lowering->error) < 0 ||
        describe_axes(lowering, input, signal) < 0)
        return lowering->error->code;
    if (input->rate_hz < 0 || !ratio_from_double(input->rate_hz, &signal->rate))
        return lowering_fail(lowering, "%g Hz is not a usable sample rate", input->rate_hz);
    if (!isfinite(input->center_hz))
        return lowering_fail(lowering, "the centre frequency is not finite");

    port->format = format;
    port->pack_items = format_pack_items(format, signal_cells(signal));
    if (check_packing(lowering, input, port) < 0)
        return -EINVAL;
    port->dropped_items = (int)(input->drop_first + input->drop_last);
    format = needs_unpacking(input, format) ? format_native(format.is_complex) : format;

    signal->pace = signal_has_rate(signal) ? signal->rate : ratio_make(1, 1);
    signal->center_hz = input->center_hz;
    signal->lineage = LINEAGE_OF_AN_INPUT;
    signal->is_cross_power = format.is_complex && signal_holds_power(signal);
    if (format.is_complex && !signal->is_cross_power)
        signal->unit = UNIT_AMPLITUDE;
    program_add_input(&lowering->program, (struct item){signal_cells(signal), format},
                      ratio_to_double(signal->rate));
    return 0;
}

int compiler_add_inputs(struct compiler *compiler)
{
    struct lowering *lowering = &compiler->lowering;
    const struct plan_request *request = lowering->request;
    for (int i = 0; i < request->input_count; i++) {
        const struct input_request *input = &request->inputs[i];
        struct plan_port *port = &compiler->plan->inputs[i];
        if (!names_declare(&compiler->names, input->name, lowering->error) ||
            describe_input(lowering, input, port) < 0) {
            if (request->input_count > 1)
                error_prefix(lowering->error, "input '%.40s': ", input->name);
            return lowering->error->code;
        }
        snprintf(port->name, sizeof port->name, "%s", input->name);
    }
    for (int i = 0; i < request->input_count; i++) {
        program_select(&lowering->program, i);
        if (map_append_unpack(&lowering->program) < 0)
            return lowering->error->code;
        compiler->names.signals[i] = (struct named_signal){
            request->inputs[i].name, true, lowering->program.current, compiler->plan->inputs[i].signal};
    }
    return 0;
}

/* ---- Outputs ---- */

static int pack(struct lowering *lowering, const char *name, struct plan_port *port)
{
    bool is_complex = lowering_is_complex(lowering);
    struct format format = format_native(is_complex);
    if (*name && format_parse(name, &format, lowering->error) < 0)
        return -EINVAL;
    if (format.in_words && format.is_complex != is_complex)
        return lowering_fail(lowering, "the chain's output is %s, but %s is not",
                             is_complex ? "complex" : "real", name);
    if (format.is_complex && !is_complex)
        return lowering_fail(lowering, "the chain's output is real, but %s is complex; write r%s", name,
                             name + 1);
    if (!format.is_complex && is_complex)
        return lowering_fail(
            lowering,
            "the chain's output is complex, but %s is real; write c%s, or end the chain with "
            "'real' or 'magnitude'",
            name, name + 1);
    if (format_pack_items(format, lowering->program.item.cells) > 1)
        return lowering_fail(lowering,
                             "an item of the output has %" PRId64 " values, which as %s fill no whole %s",
                             lowering->program.item.cells, name, format.in_words ? "words" : "bytes");
    port->format = format;
    port->pack_items = 1;
    return map_append_pack(&lowering->program, format.packed_bits ? format_native(is_complex) : format);
}

static int add_output(struct compiler *compiler, const struct output_request *output)
{
    struct lowering *lowering = &compiler->lowering;
    struct graph *graph = &lowering->program.graph;
    const struct named_signal *named =
        *output->name ? names_require(&compiler->names, output->name, lowering->error) : &compiler->last;
    if (!named)
        return -EINVAL;
    program_select(&lowering->program, named->stage);
    lowering->program.owner = graph->stages[named->stage].owner;
    struct plan_port *port = &compiler->plan->outputs[graph->output_count];
    if (pack(lowering, output->format, port) < 0)
        return lowering->error->code;

    graph->outputs[graph->output_count++] = (uint8_t)lowering->program.current;
    snprintf(port->name, sizeof port->name, "%s", named->name);
    port->signal = named->signal;
    port->item = item_describe(&port->signal, lowering->listing);
    return port->item ? 0 : error_out_of_memory(lowering->error);
}

int compiler_add_outputs(struct compiler *compiler)
{
    const struct plan_request *request = compiler->lowering.request;
    struct error *error = compiler->lowering.error;
    for (const struct output_request *output = request->outputs;
         output < request->outputs + request->output_count; output++) {
        if (add_output(compiler, output) == 0)
            continue;
        if (*output->name)
            error_prefix(error, "output '%.40s': ", output->name);
        return error->code;
    }
    return 0;
}

/* ---- Packed samples ---- */

int compiler_add_packing(struct compiler *compiler)
{
    const struct plan_request *request = compiler->lowering.request;
    struct program *program = &compiler->lowering.program;
    for (int i = 0; i < request->input_count; i++) {
        const struct input_request *input = &request->inputs[i];
        struct packing packing = {compiler->plan->inputs[i].format, (int)input->drop_first,
                                  (int)input->drop_last};
        if (needs_unpacking(input, packing.format) &&
            packing_unpack_input(program, i, packing, input->level_count ? input->levels : NULL) < 0)
            return program->error->code;
    }
    for (int i = 0; i < request->output_count; i++) {
        struct format format = compiler->plan->outputs[i].format;
        if (format.packed_bits && packing_pack_output(program, i, format) < 0)
            return program->error->code;
    }
    graph_set_paces(&program->graph);
    graph_assert_sound(&program->graph);
    return 0;
}
