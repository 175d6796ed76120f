/* One input on its way through the chain to one output. Functions return an exit status. */
#pragma once

#include "client/cli/pump.h"
#include "client/cli/session.h"

/* What outlasts a transfer, and serves the next. Rings are kept because their first use pins them. */
struct runner {
    const struct options *options;
    const struct chain *chain;
    gpudsp_client *client;
    gpudsp_buffer *rings[2];
};

struct transfer {
    struct runner *runner;
    struct input input;
    struct output output;
    struct part part;
    gpudsp_plan *plan;
    struct pump pump; /* it has no stream if there is nothing to compute */
    struct gpudsp_result result;
};

/* Opens the input. Close the transfer in any case, and don't move it. */
int transfer_open(struct transfer *transfer, struct runner *runner, const char *input_path,
                  struct error *error);

/* Plans, opens the output, and leaves the pump ready. */
int transfer_start(struct transfer *transfer, const char *output_path, const struct file_type *type,
                   struct error *error);

/* Once the pump has ended: finishes the output, and warns of whatever the job met. */
int transfer_finish(struct transfer *transfer, struct error *error);
void transfer_close(struct transfer *transfer);

/* From 0 to 1, or -1 if the input's end is not known. */
double transfer_progress(const struct transfer *transfer);

static inline int64_t transfer_bytes_read(const struct transfer *transfer)
{
    return transfer->input.position - transfer->input.first;
}
