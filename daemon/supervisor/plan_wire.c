#include "daemon/supervisor/plan_wire.h"

#include <stdlib.h>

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

int plan_wire_decode(const struct wire_message *message, struct decoded_plan *decoded, struct error *error)
{
    struct wire_plan *body = &decoded->body;
    struct cursor cursor = {message->tail, message->tail_bytes};
    wire_read_body(message, body, sizeof *body);
    decoded->request = (struct plan_request){.chain = take_text(&cursor, body->chain_bytes),
                                             .format = body->format,
                                             .out_format = body->out_format,
                                             .rate_hz = body->rate,
                                             .center_hz = body->center,
                                             .channels = body->channels,
                                             .channel_axis = body->channel_axis,
                                             .arrays = decoded->arrays,
                                             .array_count = (int)body->array_count};
    decoded->array_bytes = cursor.at;
    decoded->array_byte_count = cursor.left;
    bool well_formed = decoded->request.chain && body->array_count <= WIRE_MOST_ARRAYS &&
                       !body->format[WIRE_FORMAT_BYTES - 1] && !body->out_format[WIRE_FORMAT_BYTES - 1];
    for (uint32_t i = 0; well_formed && i < body->array_count; i++)
        well_formed = take_array(&cursor, &decoded->arrays[i]);
    return well_formed ? 0 : error_set(error, -EPROTO, "the request for a plan is malformed");
}

struct wire_plan_info plan_wire_describe(const struct plan *plan, void **tail, size_t *tail_bytes)
{
    const struct signal *output = plan_output(plan);
    size_t axis_bytes = (size_t)output->rank * sizeof(struct wire_axis);
    *tail_bytes = axis_bytes + (size_t)plan->listed_count * sizeof *plan->listed;
    struct wire_axis *axes = *tail = malloc(*tail_bytes + 1);
    if (axes && plan->listed)
        memcpy(axes + output->rank, plan->listed, *tail_bytes - axis_bytes);
    int64_t look_ahead = slice_look_ahead((struct slice){.stages = plan->stages, .count = plan->stage_count});
    struct wire_plan_info info = {.input_item_bytes = item_bytes(plan_input_item(plan)),
                                  .output_item_bytes = item_bytes(plan_output_item(plan)),
                                  .input_rate = ratio_to_double(plan->input.rate),
                                  .output_rate = ratio_to_double(output->rate),
                                  .output_center = output->center_hz,
                                  .look_ahead = look_ahead == ENDLESS ? -1 : look_ahead,
                                  .rank = (uint32_t)output->rank,
                                  .axis_bytes = sizeof *axes};
    snprintf(info.input_format, sizeof info.input_format, "%s",
             format_name(plan_input_item(plan).format).text);
    snprintf(info.output_format, sizeof info.output_format, "%s",
             format_name(plan_output_item(plan).format).text);
    snprintf(info.output_unit, sizeof info.output_unit, "%s", signal_unit_name(output->unit));
    for (int i = 0; axes && i < output->rank; i++) {
        const struct axis *axis = &output->axes[i];
        axes[i] = (struct wire_axis){.length = axis->length, .step = axis->label.step};
        snprintf(axes[i].name, sizeof axes[i].name, "%s", axis->label.name);
        snprintf(axes[i].unit, sizeof axes[i].unit, "%s", axis_unit_name(axis->label.unit));
        if (axis->label.is_listed)
            axes[i].listed_at = axis_bytes + (size_t)axis->label.listed_from * sizeof *plan->listed;
        axis_numbering(axis, &axes[i].first, &axes[i].wrap);
    }
    return info;
}
