/* Jobs as they look on the wire. */
#pragma once

#include "client/wire/messages.h"
#include "daemon/schedule/job.h"

/* With the first input and output in the same lists as the others. */
struct decoded_job {
    struct wire_job body;
    struct wire_job_port inputs[MOST_PORTS], outputs[MOST_PORTS];
    int input_count, output_count;
};

int job_wire_decode(const struct wire_message *message, struct decoded_job *decoded, struct error *error);

/* Checks the request's numbers, and that it has the plan's ports. */
int job_wire_extent(const struct decoded_job *decoded, const struct plan *plan, struct extent *extent,
                    struct error *error);

/* The body and the tail of the answer to a MEASURE. */
struct measured_job {
    struct wire_sizes body;
    struct wire_port_sizes further[2 * MOST_PORTS];
    size_t further_count;
};

void job_wire_measure(struct job *job, const struct decoded_job *decoded, struct measured_job *measured);
