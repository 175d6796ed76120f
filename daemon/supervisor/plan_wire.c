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
                                             .array_count = (int)body->array_count,
                                             .unit = body->unit};
    decoded->array_bytes = cursor.at;
    decoded->array_byte_count = cursor.left;
    bool well_formed = decoded->request.chain && body->array_count <= WIRE_MOST_ARRAYS &&
                       !body->format[WIRE_FORMAT_BYTES - 1] && !body->out_format[WIRE_FORMAT_BYTES - 1] &&
                       !body->unit[WIRE_FORMAT_BYTES - 1];
    for (uint32_t i = 0; well_formed && i < body->array_count; i++)
        well_formed = take_array(&cursor, &decoded->arrays[i]);
    return well_formed ? 0 : error_set(error, -EPROTO, "the request for a plan is malformed");
}

static struct wire_axis describe_axis(const struct axis *axis, size_t listed_at)
{
    struct wire_axis described = {.length = axis->length, .step = axis->label.step};
    snprintf(described.name, sizeof described.name, "%s", axis->label.name);
    snprintf(described.unit, sizeof described.unit, "%s", axis_unit_name(axis->label.unit));
    if (axis->label.is_listed)
        described.listed_at = listed_at + (size_t)axis->label.listed_from * sizeof(double);
    axis_numbering(axis, &described.first, &described.wrap);
    return described;
}

/* A frequency counts from the centre only if nothing tuned or framed the signal first: a Doppler axis, or
 * the spectrum of one of many receivers, does not. */
static void describe_axes(const struct signal *signal, struct wire_axis *axes)
{
    int count = signal->rank + signal->searched_rank;
    double origin = signal->center_hz;
    for (int i = 0; i < count; i++) {
        const struct axis *axis = i < signal->rank ? &signal->axes[i] : &signal->searched[i - signal->rank];
        axes[i] = describe_axis(axis, (size_t)count * sizeof *axes);
        if (axis->label.unit == AXIS_HERTZ && axis_is_frequency(axis))
            axes[i].origin = origin;
        if (axis->label.unit != AXIS_INDEX)
            origin = 0;
    }
}

struct wire_plan_info plan_wire_describe(const struct plan *plan, const char *chain, void **tail,
                                         size_t *tail_bytes)
{
    const struct signal *output = plan_output(plan);
    size_t axis_bytes = (size_t)(output->rank + output->searched_rank) * sizeof(struct wire_axis);
    size_t chain_at = axis_bytes + (size_t)plan->listed_count * sizeof *plan->listed;
    *tail_bytes = chain_at + strlen(chain);
    if ((*tail = malloc(*tail_bytes + 1))) {
        describe_axes(output, *tail);
        if (plan->listed)
            memcpy((char *)*tail + axis_bytes, plan->listed, chain_at - axis_bytes);
        memcpy((char *)*tail + chain_at, chain, strlen(chain) + 1);
    }

    struct slice whole = {.stages = plan->stages, .count = plan->stage_count};
    int64_t look_ahead = slice_look_ahead(whole);
    struct wire_plan_info info = {.input_item_bytes = item_bytes(plan_input_item(plan)),
                                  .output_item_bytes = item_bytes(plan_output_item(plan)),
                                  .input_rate = ratio_to_double(plan->input.rate),
                                  .output_rate = ratio_to_double(output->rate),
                                  .output_center = output->center_hz,
                                  .look_ahead = look_ahead == ENDLESS ? -1 : look_ahead,
                                  .rank = (uint32_t)output->rank,
                                  .axis_bytes = sizeof(struct wire_axis),
                                  .input_center = plan->input.center_hz,
                                  .output_per_input = look_ahead == ENDLESS ? 0 : slice_ratio(whole),
                                  .searched_rank = (uint32_t)output->searched_rank,
                                  .chain_at = chain_at};
    snprintf(info.input_format, sizeof info.input_format, "%s",
             format_name(plan_input_item(plan).format).text);
    snprintf(info.output_format, sizeof info.output_format, "%s",
             format_name(plan_output_item(plan).format).text);
    snprintf(info.output_unit, sizeof info.output_unit, "%s", signal_unit_name(output->unit));
    return info;
}
