#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/quantity.h"
#include "client/lib/client.h"

static uint32_t put_text(const char *text, FILE *tail)
{
    size_t bytes = strlen(text) + 1;
    fwrite(text, 1, bytes, tail);
    fwrite((char[8]){0}, 1, wire_padded(bytes) - bytes, tail);
    return (uint32_t)bytes;
}

static int put_array(const struct gpudsp_array *given, FILE *tail)
{
    struct gpudsp_array array;
    if (sized_read(&array, sizeof array, given, "gpudsp_array") < 0)
        return last_error.code;
    if (!array.name || array.rank < 0 || array.rank > (int)ARRAY_LENGTH(array.shape))
        return fail(-EINVAL, "an array needs a name, and a rank from 0 to 4");

    struct wire_array header = {
        (uint32_t)strlen(array.name) + 1, (uint16_t)array.rank, array.is_complex != 0, {0}};
    int64_t bytes = (int64_t)sizeof(double) * (array.is_complex ? 2 : 1);
    for (int i = 0; i < array.rank; i++) {
        if (array.shape[i] < 0)
            return fail(-EINVAL, "array '%s' has a negative length", array.name);
        header.shape[i] = array.shape[i];
        bytes = multiply_saturating(bytes, array.shape[i]);
    }
    if (bytes > WIRE_MOST_TAIL_BYTES - ftell(tail))
        return fail(-E2BIG, "array '%s' is past the limit of %s for a chain's arrays", array.name,
                    quantity_bytes_text(WIRE_MOST_TAIL_BYTES).text);
    if (bytes > 0 && !array.values)
        return fail(-EINVAL, "array '%s' has no values", array.name);
    fwrite(&header, sizeof header, 1, tail);
    put_text(array.name, tail);
    if (bytes > 0)
        fwrite(array.values, 1, (size_t)bytes, tail);
    return 0;
}

static int put_word(char *field, const char *word, const char *what)
{
    if (word && snprintf(field, WIRE_FORMAT_BYTES, "%s", word) >= WIRE_FORMAT_BYTES)
        return fail(-EINVAL, "unknown %s '%.40s'", what, word);
    return 0;
}

static int encode(const char *chain, const struct gpudsp_input *input, struct wire_plan *body, FILE *tail)
{
    if (input->channels < 0 || input->array_count > WIRE_MOST_ARRAYS ||
        (input->array_count && !input->arrays))
        return fail(-EINVAL, "the count of channels or of arrays (at most %d) is wrong", WIRE_MOST_ARRAYS);
    *body = (struct wire_plan){.rate = input->rate,
                               .center = input->center,
                               .channels = (uint32_t)input->channels,
                               .channel_axis = input->channel_axis != 0,
                               .chain_bytes = put_text(chain, tail),
                               .array_count = (uint32_t)input->array_count};
    if (put_word(body->format, input->format, "sample format") < 0 ||
        put_word(body->out_format, input->out_format, "sample format") < 0 ||
        put_word(body->unit, input->unit, "unit") < 0)
        return -EINVAL;
    for (size_t i = 0; i < input->array_count; i++)
        if (put_array((const void *)((const char *)input->arrays + i * input->arrays->size), tail) < 0)
            return last_error.code;
    return fflush(tail) == 0 && !ferror(tail) ? 0 : fail_no_memory();
}

static int decode(gpudsp_plan *plan, const struct reply *reply)
{
    const struct wire_plan_info *info = &plan->wire_info;
    size_t axis_count = (size_t)info->rank + info->searched_rank;
    if (axis_count > ARRAY_LENGTH(plan->axes) || info->chain_at > reply->tail_bytes ||
        info->axis_bytes < sizeof(struct wire_axis) || axis_count * info->axis_bytes > reply->tail_bytes ||
        info->input_item_bytes <= 0 || info->output_item_bytes <= 0)
        return fail(-EPROTO, "the daemon's description of the plan is malformed");
    plan->info = (struct gpudsp_plan_info){.input_format = info->input_format,
                                           .input_item_bytes = (size_t)info->input_item_bytes,
                                           .input_rate = info->input_rate,
                                           .output_format = info->output_format,
                                           .output_item_bytes = (size_t)info->output_item_bytes,
                                           .output_rate = info->output_rate,
                                           .output_center = info->output_center,
                                           .output_unit = info->output_unit,
                                           .output_rank = (int)info->rank,
                                           .look_ahead = info->look_ahead,
                                           .chain = reply->tail + info->chain_at,
                                           .input_center = info->input_center,
                                           .output_per_input = info->output_per_input,
                                           .searched_rank = (int)info->searched_rank};
    for (size_t i = 0; i < axis_count; i++) {
        struct wire_axis *axis =
            memcpy(&plan->wire_axes[i], reply->tail + i * info->axis_bytes, sizeof *axis);
        if (axis->listed_at &&
            (axis->listed_at > reply->tail_bytes ||
             (uint64_t)axis->length > (reply->tail_bytes - axis->listed_at) / sizeof(double)))
            return fail(-EPROTO, "the daemon's description of an axis is malformed");
        plan->axes[i] = (struct gpudsp_axis){axis->name, axis->unit, axis->length, axis->origin};
    }
    return 0;
}

static int request_plan(gpudsp_plan *plan, const char *chain, const struct gpudsp_input *input)
{
    struct wire_plan body;
    struct reply reply = {.body = &plan->wire_info, .body_bytes = sizeof plan->wire_info, .wants_tail = true};
    struct wire_message request = {.type = WIRE_PLAN_ADD, .id = plan->id, WIRE_BODY(body)};
    char *tail = NULL;
    FILE *stream = open_memstream(&tail, &request.tail_bytes);
    if (!stream)
        return fail_no_memory();
    int status = encode(chain, input, &body, stream);
    fclose(stream);
    request.tail = tail;
    status = status < 0 ? status : client_call(plan->client, &request, &reply);
    status = status < 0 ? status : decode(plan, &reply);
    plan->tail = reply.tail;
    free(tail);
    return status;
}

int gpudsp_plan_create(gpudsp_client *client, const char *chain, const struct gpudsp_input *given,
                       gpudsp_plan **result)
{
    struct gpudsp_input input;
    *result = NULL;
    if (sized_read(&input, sizeof input, given, "gpudsp_input") < 0)
        return last_error.code;
    gpudsp_plan *plan = calloc(1, sizeof *plan);
    if (!plan)
        return fail_no_memory();
    plan->client = client;
    plan->id = ++client->last_id;
    int status = request_plan(plan, chain ? chain : "", &input);
    if (status < 0) {
        free(plan->tail);
        free(plan);
        return status;
    }
    list_init(&plan->link);
    list_move_last(&client->plans, &plan->link);
    *result = plan;
    return 0;
}

void gpudsp_plan_destroy(gpudsp_plan *plan)
{
    if (!plan)
        return;
    client_send(plan->client, &(struct wire_message){.type = WIRE_PLAN_DROP, .id = plan->id});
    list_remove(&plan->link);
    free(plan->tail);
    free(plan);
}

const struct gpudsp_plan_info *gpudsp_plan_info(const gpudsp_plan *plan)
{
    return &plan->info;
}

const struct gpudsp_axis *gpudsp_plan_axis(const gpudsp_plan *plan, int axis)
{
    return axis >= 0 && axis < plan->info.output_rank + plan->info.searched_rank ? &plan->axes[axis] : NULL;
}

int gpudsp_plan_coordinates(const gpudsp_plan *plan, int index, double *coordinates)
{
    if (!gpudsp_plan_axis(plan, index))
        return fail(-EINVAL, "the output has no axis %d", index);
    const struct wire_axis *axis = &plan->wire_axes[index];
    if (axis->listed_at)
        memcpy(coordinates, plan->tail + axis->listed_at, (size_t)axis->length * sizeof *coordinates);
    for (int64_t i = 0; !axis->listed_at && i < axis->length; i++)
        coordinates[i] = axis->step * (double)(axis->first + i - (i >= axis->wrap ? axis->length : 0));
    return 0;
}

int64_t gpudsp_plan_output_length(gpudsp_plan *plan, int64_t length)
{
    struct gpudsp_job job = {.size = sizeof job, .plan = plan, .length = length};
    struct gpudsp_sizes sizes = {.size = sizeof sizes};
    int status = length < 0 ? fail(-EINVAL, "a length cannot be negative") : gpudsp_measure(&job, &sizes);
    return status < 0 ? status : sizes.output_length;
}
