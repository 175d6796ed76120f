#include "daemon/supervisor/job_wire.h"

int job_wire_decode(const struct wire_message *message, struct decoded_job *decoded, struct error *error)
{
    struct wire_job *body = &decoded->body;
    wire_read_body(message, body, sizeof *body);
    decoded->inputs[0] =
        (struct wire_job_port){body->length, body->input_first, body->input_count, body->input};
    decoded->outputs[0] = (struct wire_job_port){0, body->output_first, body->output_count, body->output};
    decoded->input_count = 1 + body->further_inputs;
    decoded->output_count = 1 + body->further_outputs;
    bool well_formed = decoded->input_count <= MOST_PORTS && decoded->output_count <= MOST_PORTS;
    size_t entry = 0;
    for (int i = 1; well_formed && i < decoded->input_count; i++)
        well_formed = wire_read_entry(message, 0, body->port_bytes, entry++, &decoded->inputs[i],
                                      sizeof *decoded->inputs);
    for (int i = 1; well_formed && i < decoded->output_count; i++)
        well_formed = wire_read_entry(message, 0, body->port_bytes, entry++, &decoded->outputs[i],
                                      sizeof *decoded->outputs);
    return well_formed ? 0 : error_set(error, -EPROTO, "the job's list of ports is malformed");
}

static bool read_range(const struct wire_job_port *port, struct range *range)
{
    if (port->first < 0 || port->first >= ENDLESS || port->count < -1 || port->count >= ENDLESS - port->first)
        return false;
    *range = (struct range){port->first, port->count < 0 ? ENDLESS : port->first + port->count};
    return true;
}

int job_wire_extent(const struct decoded_job *decoded, const struct plan *plan, struct extent *extent,
                    struct error *error)
{
    if (decoded->input_count != plan->graph.input_count || decoded->output_count != plan->graph.output_count)
        return error_set(error, -EINVAL, "the job has %d inputs and %d outputs, but its plan has %d and %d",
                         decoded->input_count, decoded->output_count, plan->graph.input_count,
                         plan->graph.output_count);
    bool is_sound = (extent->records = decoded->body.records) >= 1;
    for (int i = 0; i < decoded->input_count; i++) {
        const struct wire_job_port *input = &decoded->inputs[i];
        is_sound &= input->length >= -1 && input->length < ENDLESS && read_range(input, &extent->inputs[i]);
        extent->lengths[i] = input->length < 0 ? ENDLESS : input->length;
    }
    for (int i = 0; i < decoded->output_count; i++)
        is_sound &= read_range(&decoded->outputs[i], &extent->outputs[i]);
    return is_sound
               ? 0
               : error_set(error, -EINVAL, "a length, index or count of the job is negative, or past 2^62");
}

/* A count is known if the lengths are, or if the request itself bounds the output. */
static struct wire_port_sizes describe(struct port_sizes sizes, bool is_bounded)
{
    return (struct wire_port_sizes){sizes.length == ENDLESS ? -1 : sizes.length, sizes.range.first,
                                    is_bounded && sizes.range.end < ENDLESS ? range_count(sizes.range) : -1,
                                    sizes.least_ring, sizes.best_ring};
}

void job_wire_measure(struct job *job, const struct decoded_job *decoded, struct measured_job *measured)
{
    struct port_sizes inputs[MOST_PORTS], outputs[MOST_PORTS];
    bool is_bounded = true;
    job_measure(job, inputs, outputs);
    for (int i = 0; i < decoded->output_count; i++)
        is_bounded &= outputs[i].length < ENDLESS || decoded->outputs[i].count >= 0;
    struct wire_port_sizes input = describe(inputs[0], is_bounded), output = describe(outputs[0], is_bounded);
    measured->body =
        (struct wire_sizes){output.length,   output.count,     input.first,
                            input.count,     input.least_ring, output.least_ring,
                            input.best_ring, output.best_ring, .port_bytes = sizeof *measured->further};
    measured->further_count = 0;
    for (int i = 1; i < job->plan->graph.input_count; i++)
        measured->further[measured->further_count++] = describe(inputs[i], is_bounded);
    for (int i = 1; i < job->plan->graph.output_count; i++)
        measured->further[measured->further_count++] = describe(outputs[i], is_bounded);
}
