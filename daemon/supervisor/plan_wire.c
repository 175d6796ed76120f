#include "daemon/supervisor/plan_wire.h"

#include <stdlib.h>

_Static_assert(WIRE_MOST_PORTS == MOST_PORTS && WIRE_NAME_BYTES == SIGNAL_NAME_BYTES, "plans fit the wire");

/* ---- Requests ---- */

struct cursor {
    const char *at;
    size_t left;
};

static const char *take(struct cursor *cursor, size_t bytes)
{
    if (bytes > cursor->left || wire_padded(bytes) > cursor->left)
        return NULL;
    const char *taken = cursor->at;
    cursor->at += wire_padded(bytes);
    cursor->left -= wire_padded(bytes);
    return taken;
}

static const char *take_text(struct cursor *cursor, size_t bytes)
{
    const char *text = bytes ? take(cursor, bytes) : NULL;
    return text && text[bytes - 1] == '\0' ? text : NULL;
}

static bool take_array(struct cursor *cursor, struct named_array *array)
{
    struct wire_array header;
    const char *raw = take(cursor, sizeof header);
    if (!raw)
        return false;
    memcpy(&header, raw, sizeof header);
    if (header.rank > ARRAY_LENGTH(header.shape))
        return false;
    *array = (struct named_array){.rank = header.rank, .is_complex = header.is_complex};
    int64_t bytes = (int64_t)sizeof(double) * (array->is_complex ? 2 : 1);
    for (int i = 0; i < array->rank; i++) {
        if (header.shape[i] < 0)
            return false;
        array->shape[i] = header.shape[i];
        bytes = multiply_saturating(bytes, header.shape[i]);
    }
    return (array->name = take_text(cursor, header.name_bytes)) &&
           (array->values = take(cursor, (size_t)bytes));
}

#define IS_TERMINATED(field) (!(field)[sizeof(field) - 1])

/* Returns the text of its item, or NULL if it is malformed. */
static const char *take_port(struct cursor *cursor, size_t bytes, struct wire_port_request *port)
{
    const char *raw = bytes ? take(cursor, bytes) : NULL;
    if (!raw)
        return NULL;
    wire_read_body(&(struct wire_message){.body = raw, .body_bytes = bytes}, port, sizeof *port);
    if (!IS_TERMINATED(port->name) || !IS_TERMINATED(port->format) || !IS_TERMINATED(port->unit))
        return NULL;
    return port->item_bytes ? take_text(cursor, port->item_bytes) : "";
}

static bool take_ports(struct cursor *cursor, struct decoded_plan *decoded)
{
    const struct wire_plan *body = &decoded->body;
    struct plan_request *request = &decoded->request;
    if (body->input_count > MOST_PORTS || body->output_count < 1 || body->output_count > MOST_PORTS)
        return false;
    request->input_count = body->input_count;
    request->output_count = body->output_count;
    for (int i = 0; i < request->input_count + request->output_count; i++) {
        struct wire_port_request *port = &decoded->ports[i];
        const char *item = take_port(cursor, body->port_bytes, port);
        const char *levels = item ? take(cursor, port->level_count * sizeof(double)) : NULL;
        if (!levels)
            return false;
        if (i < request->input_count)
            request->inputs[i] = (struct input_request){.name = port->name,
                                                        .format = port->format,
                                                        .unit = port->unit,
                                                        .item = item,
                                                        .rate_hz = port->rate,
                                                        .center_hz = port->center,
                                                        .channels = port->channels,
                                                        .channel_axis = port->channel_axis,
                                                        .levels = levels,
                                                        .level_count = port->level_count,
                                                        .drop_first = port->drop_first,
                                                        .drop_last = port->drop_last};
        else
            request->outputs[i - request->input_count] = (struct output_request){port->name, port->format};
    }
    return strcmp(request->inputs->name, MAIN_INPUT) == 0;
}

int plan_wire_decode(const struct wire_message *message, struct decoded_plan *decoded, struct error *error)
{
    struct wire_plan *body = &decoded->body;
    struct plan_request *request = &decoded->request;
    struct cursor cursor = {message->tail, message->tail_bytes};
    wire_read_body(message, body, sizeof *body);
    *request =
        plan_request_of(take_text(&cursor, body->chain_bytes), body->format, body->rate, body->channels);
    request->inputs->center_hz = body->center;
    request->inputs->channel_axis = body->channel_axis;
    request->inputs->unit = body->unit;
    request->outputs->format = body->out_format;
    request->arrays = decoded->arrays;
    request->array_count = (int)body->array_count;

    bool well_formed = request->chain && body->array_count <= WIRE_MOST_ARRAYS &&
                       IS_TERMINATED(body->format) && IS_TERMINATED(body->out_format) &&
                       IS_TERMINATED(body->unit);
    decoded->array_bytes = cursor.at;
    for (uint32_t i = 0; well_formed && i < body->array_count; i++)
        well_formed = take_array(&cursor, &decoded->arrays[i]);
    decoded->array_byte_count = (size_t)(cursor.at - decoded->array_bytes);
    if (!well_formed || (body->input_count && !take_ports(&cursor, decoded)))
        return error_set(error, -EPROTO, "the request for a plan is malformed");
    return 0;
}

/* ---- Answers ---- */

static int axis_count(const struct signal *signal)
{
    return signal->rank + signal->searched_rank;
}

static void put_axes(const struct signal *signal, size_t listed_at, FILE *tail)
{
    for (int i = 0; i < axis_count(signal); i++) {
        const struct axis *axis = signal_axis(signal, i);
        struct wire_axis described = {
            .length = axis->length, .step = axis->label.step, .origin = signal_axis_origin(signal, i)};
        snprintf(described.name, sizeof described.name, "%s", axis->label.name);
        snprintf(described.unit, sizeof described.unit, "%s", axis_unit_name(axis->label.unit));
        if (axis->label.is_listed)
            described.listed_at = listed_at + (size_t)axis->label.listed_from * sizeof(double);
        axis_numbering(axis, &described.first, &described.wrap);
        fwrite(&described, sizeof described, 1, tail);
    }
}

/* Returns where it starts. */
static uint64_t put_text(const char *text, FILE *tail)
{
    uint64_t at = (uint64_t)ftell(tail);
    fwrite(text, 1, strlen(text) + 1, tail);
    return at;
}

static struct wire_port describe_port(const struct plan_port *port, struct item item)
{
    struct wire_port described = {.item_bytes = item_bytes(item),
                                  .rate = ratio_to_double(port->signal.rate),
                                  .center = port->signal.center_hz,
                                  .pack_items = port->pack_items};
    memcpy(described.name, port->name, sizeof described.name);
    snprintf(described.format, sizeof described.format, "%s", format_name(port->format).text);
    snprintf(described.unit, sizeof described.unit, "%s", signal_unit_name(port->signal.unit));
    return described;
}

static struct wire_port describe_output(const struct plan *plan, int output)
{
    const struct plan_port *port = &plan->outputs[output];
    int stage = plan->graph.outputs[output];
    int64_t look_ahead = plan_look_ahead(plan, output);
    struct wire_port described = describe_port(port, plan->graph.stages[stage].out);
    described.look_ahead = look_ahead == ENDLESS ? -1 : look_ahead;
    described.main_input = (uint32_t)graph_main_input(&plan->graph, stage);
    described.per_input = look_ahead == ENDLESS ? 0
                                                : graph_ratio(&plan->graph, stage) /
                                                      plan->inputs[described.main_input].pack_items;
    const struct lineage *lineage = &port->signal.lineage;
    described.delay = lineage->delay;
    described.band_low = lineage->low_hz;
    described.band_high = lineage->high_hz;
    described.frequency_sign = lineage->is_mirrored ? -1 : 1;
    described.frequency_offset = lineage->moved_hz;
    described.rank = (uint32_t)port->signal.rank;
    described.searched_rank = (uint32_t)port->signal.searched_rank;
    return described;
}

static struct wire_plan_info describe_first_ports(const struct wire_port *input,
                                                  const struct wire_port *output)
{
    struct wire_plan_info info = {.input_item_bytes = input->item_bytes,
                                  .output_item_bytes = output->item_bytes,
                                  .input_rate = input->rate,
                                  .output_rate = output->rate,
                                  .output_center = output->center,
                                  .look_ahead = output->look_ahead,
                                  .rank = output->rank,
                                  .axis_bytes = sizeof(struct wire_axis),
                                  .input_center = input->center,
                                  .output_per_input = output->per_input,
                                  .searched_rank = output->searched_rank};
    memcpy(info.input_format, input->format, sizeof info.input_format);
    memcpy(info.output_format, output->format, sizeof info.output_format);
    memcpy(info.output_unit, output->unit, sizeof info.output_unit);
    return info;
}

static struct wire_plan_info describe(const struct plan *plan, const char *chain, FILE *tail)
{
    const struct graph *graph = &plan->graph;
    struct wire_port ports[2 * MOST_PORTS] = {{{0}}}, *outputs = ports + graph->input_count;
    uint32_t axes = 0;
    for (int i = 0; i < graph->input_count; i++)
        ports[i] = describe_port(&plan->inputs[i], graph->stages[i].out);
    for (int i = 0; i < graph->output_count; i++) {
        outputs[i] = describe_output(plan, i);
        outputs[i].first_axis = axes;
        axes += (uint32_t)axis_count(&plan->outputs[i].signal);
    }
    for (int i = 0; i < graph->output_count; i++)
        put_axes(&plan->outputs[i].signal, axes * sizeof(struct wire_axis), tail);
    if (plan->listing.count)
        fwrite(plan->listing.values, sizeof(double), (size_t)plan->listing.count, tail);
    for (int i = 0; i < graph->output_count; i++)
        outputs[i].item_at = put_text(plan->outputs[i].item, tail);

    struct wire_plan_info info = describe_first_ports(ports, outputs);
    info.input_count = (uint16_t)graph->input_count;
    info.output_count = (uint16_t)graph->output_count;
    info.port_bytes = sizeof *ports;
    info.warnings_at = put_text(plan->warnings, tail);
    info.ports_at = (uint64_t)ftell(tail);
    fwrite(ports, sizeof *ports, (size_t)info.input_count + info.output_count, tail);
    info.chain_at = (uint64_t)ftell(tail);
    fputs(chain, tail);
    return info;
}

struct wire_plan_info plan_wire_describe(const struct plan *plan, const char *chain, void **tail,
                                         size_t *tail_bytes)
{
    char *bytes = NULL;
    FILE *stream = open_memstream(&bytes, tail_bytes);
    *tail = NULL;
    if (!stream)
        return (struct wire_plan_info){0};
    struct wire_plan_info info = describe(plan, chain, stream);
    bool failed = ferror(stream);
    if (fclose(stream) != 0 || failed)
        free(bytes);
    else
        *tail = bytes;
    return info;
}
