#include "client/cli/transfer/pooling.h"

#include <inttypes.h>
#include <string.h>

#include "client/cli/common/session.h"

/* Less than these is not worth a second plan. */
#define LEAST_ITEMS_PER_ROW 8
#define LEAST_BYTES (4 * MIB)

/* ---- Choosing ---- */

static bool is_worth_pooling(const struct output *output)
{
    return output->kind == FILE_PNG && !output->slices && !output->rotation && !output->legs &&
           output->input->records == 1 && output->length > 0 &&
           png_items_per_row(output) >= LEAST_ITEMS_PER_ROW &&
           multiply_saturating(output->length, (int64_t)output->port->item_bytes) >= LEAST_BYTES;
}

static void choose_ports(struct pooling *pooling, struct output *outputs, int output_count)
{
    for (struct output *output = outputs; output < outputs + output_count; output++) {
        struct extreme extremes[MOST_EXTREMES];
        int count = is_worth_pooling(output) ? png_list_extremes(output, extremes) : 0;
        if (output_count + pooling->count + count > GPUDSP_MOST_PORTS)
            continue;
        for (int i = 0; i < count; i++)
            pooling->ports[pooling->count++] = (struct pooled_port){output, extremes[i]};
    }
}

/* A CPU worker is slower at this than the picture itself. */
static bool has_a_gpu(gpudsp_client *client)
{
    json_t *status, *device;
    size_t i;
    bool found = false;
    if (session_fetch_status(client, &status, &(struct error){0}) != EXIT_SUCCESS)
        return false;
    json_array_foreach (json_object_get(status, "devices"), i, device)
        found |= strcmp(status_text(device, "kind"), "cpu") != 0;
    json_decref(status);
    return found;
}

/* ---- The longer chain ---- */

struct longer_chain {
    char *text;
    char last_name[PORT_NAME_BYTES];
    char names[GPUDSP_MOST_PORTS][32];
    struct gpudsp_output outputs[GPUDSP_MOST_PORTS];
};

/* NaN and infinity become the one value that never wins. */
static void write_statement(FILE *text, const char *name, const char *signal, const struct pooled_port *port)
{
    bool is_lowest = port->extreme.is_lowest;
    fprintf(text, "\n; %s = %s | expr %s | expr where(x - x == 0, x, %slog(0))", name, signal,
            port->extreme.formula, is_lowest ? "-" : "");
    fprintf(text, " | integrate count=%" PRId64 " op=%s", png_items_per_row(port->picture),
            is_lowest ? "min" : "max");
}

static bool lengthen(struct longer_chain *chain, const struct pooling *pooling, const struct ports *ports,
                     const struct output *outputs)
{
    size_t bytes;
    FILE *text = open_memstream(&chain->text, &bytes);
    if (!text)
        return false;
    bool is_named = chain_print_named(gpudsp_plan_info(ports->plan)->chain, text, chain->last_name);
    for (int i = 0; i < ports->output_count; i++) {
        const char *name = ports->outputs[i].name;
        chain->outputs[i] = (struct gpudsp_output){sizeof *chain->outputs, name ? name : chain->last_name,
                                                   outputs[i].port->format};
    }
    for (int i = 0; i < pooling->count; i++) {
        const struct pooled_port *port = &pooling->ports[i];
        snprintf(chain->names[i], sizeof chain->names[i], "picture_rows_%d", i);
        chain->outputs[ports->output_count + i] =
            (struct gpudsp_output){sizeof *chain->outputs, chain->names[i]};
        write_statement(text, chain->names[i], chain->outputs[port->picture - outputs].name, port);
    }
    return fclose(text) == 0 && is_named;
}

/* ---- The job ---- */

static void change_job(const struct pooling *pooling, int output_count, const struct output *outputs,
                       struct ports_job *job)
{
    job->job.plan = pooling->plan;
    for (int i = 0; i < pooling->count; i++) {
        struct output *picture = pooling->ports[i].picture;
        int64_t pooled_items = picture->length - picture->length % png_items_per_row(picture);
        job->outputs[output_count + i] = (struct gpudsp_job_port){.size = sizeof *job->outputs};
        job->outputs[picture - outputs].first = pooled_items;
        png_skip_items(picture, pooled_items);
    }
}

int pooling_start(struct pooling *pooling, gpudsp_client *client, const struct chain *chain,
                  const struct ports *ports, struct output *outputs, struct ports_job *job,
                  struct error *error)
{
    choose_ports(pooling, outputs, ports->output_count);
    if (pooling->count == 0)
        return EXIT_SUCCESS;
    struct longer_chain *longer = calloc(1, sizeof *longer);
    int status = -EOPNOTSUPP;
    if (longer && has_a_gpu(client) && lengthen(longer, pooling, ports, outputs))
        status = ports_plan_again(ports, client, &(struct chain){longer->text, chain->arrays},
                                  longer->outputs, ports->output_count + pooling->count, &pooling->plan);
    free(longer ? longer->text : NULL);
    free(longer);
    if (status < 0) {
        pooling->count = 0;
        return status == -EINTR ? session_fail(status, error) : EXIT_SUCCESS;
    }
    change_job(pooling, ports->output_count, outputs, job);
    return ports_measure(job, error);
}

void pooling_take(struct pooled_port *port, const float *values, int64_t rows)
{
    for (int64_t i = 0; i < rows; i++)
        values = png_add_extreme(port->picture, &port->extreme, port->rows++, values);
}
