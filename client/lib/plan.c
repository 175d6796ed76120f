/* A plan's life, and what the daemon has said of it. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "client/lib/connection.h"
#include "client/lib/plan_request.h"
#include "syntax/format.h"

/* ---- The daemon's answer ---- */

static int refuse_answer(void)
{
    return fail(-EPROTO, "the daemon's description of the plan is malformed");
}

/* A daemon that lists no ports describes its two in the body. */
static void take_only_ports(const struct wire_plan_info *info, struct wire_port *input,
                            struct wire_port *output)
{
    *input = (struct wire_port){.name = "in",
                                .item_bytes = info->input_item_bytes,
                                .rate = info->input_rate,
                                .center = info->input_center};
    *output = (struct wire_port){.item_bytes = info->output_item_bytes,
                                 .rate = info->output_rate,
                                 .center = info->output_center,
                                 .look_ahead = info->look_ahead,
                                 .per_input = info->output_per_input,
                                 .rank = info->rank,
                                 .searched_rank = info->searched_rank,
                                 .band_low = -INFINITY,
                                 .band_high = INFINITY,
                                 .frequency_sign = 1};
    memcpy(input->format, info->input_format, sizeof input->format);
    memcpy(output->format, info->output_format, sizeof output->format);
    memcpy(output->unit, info->output_unit, sizeof output->unit);
}

static int read_axes(struct port *port, const struct wire_plan_info *info, const struct wire_message *answer)
{
    uint64_t count = (uint64_t)port->wire.rank + port->wire.searched_rank;
    if (count > MOST_PORT_AXES)
        return refuse_answer();
    for (size_t i = 0; i < count; i++) {
        struct wire_axis *axis = &port->wire_axes[i];
        if (!wire_read_entry(answer, 0, info->axis_bytes, port->wire.first_axis + i, axis, sizeof *axis) ||
            axis->listed_at > answer->tail_bytes ||
            (axis->listed_at &&
             (uint64_t)axis->length > (answer->tail_bytes - axis->listed_at) / sizeof(double)))
            return refuse_answer();
        port->axes[i] = (struct gpudsp_axis){axis->name, axis->unit, axis->length, axis->origin};
    }
    return 0;
}

/* `has_item`: whether the daemon has described its item. */
static int describe_port(struct port *port, const struct wire_plan_info *info,
                         const struct wire_message *answer, bool has_item)
{
    const struct wire_port *wire = &port->wire;
    if (wire->item_bytes <= 0 || wire->item_at > answer->tail_bytes ||
        wire->main_input >= max64(info->input_count, 1))
        return refuse_answer();
    struct format format;
    int pack_items = (int)clamp64(wire->pack_items, 1, 32);
    if (format_parse(wire->format, &format, &last_error) < 0)
        return -EINVAL;
    port->tail = answer->tail;
    port->described =
        (struct gpudsp_port){.name = wire->name,
                             .format = wire->format,
                             .item_bytes = (size_t)wire->item_bytes,
                             .rate = wire->rate,
                             .center = wire->center,
                             .unit = wire->unit,
                             .rank = (int)wire->rank,
                             .searched_rank = (int)wire->searched_rank,
                             .item = has_item ? port->tail + wire->item_at : "",
                             .main_input = (int)wire->main_input,
                             .look_ahead = wire->look_ahead,
                             .per_input = wire->per_input,
                             .delay = wire->delay,
                             .band_low = wire->band_low,
                             .band_high = wire->band_high,
                             .frequency_sign = wire->frequency_sign,
                             .frequency_offset = wire->frequency_offset,
                             .pack_items = pack_items,
                             .item_samples = multiply_saturating(wire->item_bytes, 8) / pack_items /
                                             format_bits(format) / format_parts(format)};
    return read_axes(port, info, answer);
}

static void describe_first_ports(gpudsp_plan *plan)
{
    const struct gpudsp_port *input = &plan->inputs->described, *output = &plan->outputs->described;
    plan->info = (struct gpudsp_plan_info){.input_format = input->format,
                                           .input_item_bytes = input->item_bytes,
                                           .input_rate = input->rate,
                                           .output_format = output->format,
                                           .output_item_bytes = output->item_bytes,
                                           .output_rate = output->rate,
                                           .output_center = output->center,
                                           .output_unit = output->unit,
                                           .output_rank = output->rank,
                                           .look_ahead = output->look_ahead,
                                           .input_center = input->center,
                                           .output_per_input = output->per_input,
                                           .searched_rank = output->searched_rank,
                                           .input_pack_items = input->pack_items};
}

static int decode(gpudsp_plan *plan, const struct plan_ports *asked, const struct wire_plan_info *info,
                  const struct wire_message *answer)
{
    size_t count = asked->input_count + asked->output_count;
    bool lists_ports = info->input_count > 0;
    if (info->chain_at > answer->tail_bytes || info->warnings_at > answer->tail_bytes ||
        (lists_ports ? info->input_count != asked->input_count || info->output_count != asked->output_count
                     : count != 2))
        return refuse_answer();
    if (!(plan->inputs = calloc(count, sizeof *plan->inputs)))
        return fail_no_memory();
    plan->outputs = plan->inputs + asked->input_count;
    if (!lists_ports)
        take_only_ports(info, &plan->inputs->wire, &plan->outputs->wire);
    for (size_t i = 0; i < count; i++) {
        struct port *port = &plan->inputs[i];
        if (lists_ports &&
            !wire_read_entry(answer, info->ports_at, info->port_bytes, i, &port->wire, sizeof port->wire))
            return refuse_answer();
        if (describe_port(port, info, answer, lists_ports && i >= asked->input_count) < 0)
            return last_error.code;
    }
    describe_first_ports(plan);
    plan->info.chain = plan->tail + info->chain_at;
    plan->info.input_count = (int)asked->input_count;
    plan->info.output_count = (int)asked->output_count;
    plan->info.warnings = lists_ports ? plan->tail + info->warnings_at : "";
    plan->info.memory_bytes = (size_t)info->memory_bytes;
    return 0;
}

/* ---- Making and destroying ---- */

static int request_plan(gpudsp_plan *plan, const char *chain, const struct plan_ports *ports)
{
    struct wire_plan body;
    struct wire_plan_info info;
    struct reply reply = {WIRE_BODY(info), .wants_tail = true,
                          .is_interruptible = plan->client->flags & GPUDSP_INTERRUPTIBLE_PLANS};
    struct wire_message request = {.type = WIRE_PLAN_ADD, .id = plan->id, WIRE_BODY(body)};
    char *tail = NULL;
    FILE *stream = open_memstream(&tail, &request.tail_bytes);
    if (!stream)
        return fail_no_memory();
    int status = plan_request_encode(chain, ports, &body, stream);
    fclose(stream);
    request.tail = tail;
    if (status == 0)
        status = client_call(plan->client, &request, &reply);
    if (status == -EINTR)
        client_send(plan->client, &(struct wire_message){.type = WIRE_PLAN_DROP, .id = plan->id});
    if (reply.error.code == -EINVAL && (plan->client->features & WIRE_FEATURES) != WIRE_FEATURES)
        error_append(&last_error, " (" OLD_DAEMON ", and may lack what the chain uses)");
    plan->tail = reply.tail;
    free(tail);
    if (status != 0)
        return status;
    return decode(plan, ports, &info,
                  &(struct wire_message){.tail = reply.tail, .tail_bytes = reply.tail_bytes});
}

static void free_plan(gpudsp_plan *plan)
{
    free(plan->inputs);
    free(plan->tail);
    free(plan);
}

static int create(gpudsp_client *client, const char *chain, const struct plan_ports *ports,
                  gpudsp_plan **result)
{
    if (plan_request_features(ports) & ~client->features)
        return fail(
            -EOPNOTSUPP, OLD_DAEMON
            ", and cannot take several inputs, named outputs, or an input's axes or levels" UPGRADE_IT);
    gpudsp_plan *plan = calloc(1, sizeof *plan);
    if (!plan)
        return fail_no_memory();
    plan->client = client;
    plan->id = ++client->last_id;
    int status = request_plan(plan, chain ? chain : "", ports);
    if (status < 0) {
        free_plan(plan);
        return status;
    }
    list_init(&plan->link);
    list_move_last(&client->plans, &plan->link);
    *result = plan;
    return 0;
}

int gpudsp_plan_create(gpudsp_client *client, const char *chain, const struct gpudsp_input *input,
                       gpudsp_plan **result)
{
    struct plan_ports ports = {.input_count = 1, .output_count = 1};
    *result = NULL;
    if (sized_read(&sized_input, ports.inputs, input) < 0)
        return last_error.code;
    ports.outputs->format = ports.inputs->out_format;
    return create(client, chain, &ports, result);
}

int gpudsp_plan_create_graph(gpudsp_client *client, const char *chain, const struct gpudsp_input *inputs,
                             size_t input_count, const struct gpudsp_output *outputs, size_t output_count,
                             gpudsp_plan **result)
{
    struct plan_ports ports = {.input_count = input_count, .output_count = output_count};
    *result = NULL;
    if (input_count < 1 || input_count > GPUDSP_MOST_PORTS || output_count < 1 ||
        output_count > GPUDSP_MOST_PORTS)
        return fail(-EINVAL, "a plan has from 1 to %d inputs, and from 1 to %d outputs", GPUDSP_MOST_PORTS,
                    GPUDSP_MOST_PORTS);
    for (size_t i = 0; i < input_count; i++)
        if (sized_read_entry(&sized_input, &ports.inputs[i], inputs, i) < 0)
            return last_error.code;
    for (size_t i = 0; i < output_count; i++)
        if (sized_read_entry(&sized_output, &ports.outputs[i], outputs, i) < 0)
            return last_error.code;
    return create(client, chain, &ports, result);
}

void gpudsp_plan_destroy(gpudsp_plan *plan)
{
    if (!plan)
        return;
    client_send(plan->client, &(struct wire_message){.type = WIRE_PLAN_DROP, .id = plan->id});
    list_remove(&plan->link);
    free_plan(plan);
}

/* ---- Describing ---- */

const struct gpudsp_plan_info *gpudsp_plan_info(const gpudsp_plan *plan)
{
    return &plan->info;
}

const struct gpudsp_port *gpudsp_plan_input(const gpudsp_plan *plan, int input)
{
    return input >= 0 && input < plan->info.input_count ? &plan->inputs[input].described : NULL;
}

const struct gpudsp_port *gpudsp_plan_output(const gpudsp_plan *plan, int output)
{
    return output >= 0 && output < plan->info.output_count ? &plan->outputs[output].described : NULL;
}

const struct gpudsp_axis *gpudsp_port_axis(const struct gpudsp_port *port, int axis)
{
    if (axis < 0 || axis >= port->rank + port->searched_rank)
        return NULL;
    return &CONTAINER_OF(port, struct port, described)->axes[axis];
}

int gpudsp_port_coordinates(const struct gpudsp_port *described, int index, double *coordinates)
{
    const struct port *port = CONTAINER_OF(described, struct port, described);
    if (!gpudsp_port_axis(described, index))
        return fail(-EINVAL, "the output has no axis %d", index);
    const struct wire_axis *axis = &port->wire_axes[index];
    if (axis->listed_at)
        memcpy(coordinates, port->tail + axis->listed_at, (size_t)axis->length * sizeof *coordinates);
    for (int64_t i = 0; !axis->listed_at && i < axis->length; i++)
        coordinates[i] = axis->step * (double)(axis->first + i - (i >= axis->wrap ? axis->length : 0));
    return 0;
}

const struct gpudsp_axis *gpudsp_plan_axis(const gpudsp_plan *plan, int axis)
{
    return gpudsp_port_axis(&plan->outputs->described, axis);
}

int gpudsp_plan_coordinates(const gpudsp_plan *plan, int axis, double *coordinates)
{
    return gpudsp_port_coordinates(&plan->outputs->described, axis, coordinates);
}
