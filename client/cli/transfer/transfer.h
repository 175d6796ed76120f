/* A run's inputs on their way through the chain to its outputs. Functions return an exit status. */
#pragma once

#include "client/cli/common/session.h"
#include "client/cli/out/rotate_out.h"
#include "client/cli/transfer/clash.h"
#include "client/cli/transfer/ports.h"
#include "client/cli/transfer/pump.h"

/* What outlasts a transfer, and serves the next. Rings are kept because their first use pins them. */
struct runner {
    const struct options *options;
    const struct chain *chain;
    gpudsp_client *client;
    const struct kept_files *kept; /* may be NULL */
    gpudsp_buffer *input_rings[GPUDSP_MOST_PORTS], *output_rings[GPUDSP_MOST_PORTS];
};

struct transfer {
    struct runner *runner;
    struct ports ports;
    struct output outputs[GPUDSP_MOST_PORTS];
    struct part parts[GPUDSP_MOST_PORTS];
    struct slices slices[GPUDSP_MOST_PORTS];
    struct legs legs[GPUDSP_MOST_PORTS];
    struct rotation rotation;
    struct pump pump; /* it has no stream if there is nothing to compute */
    struct gpudsp_result result;
};

/* Opens the inputs. Close the transfer in any case, and don't move it. */
int transfer_open(struct transfer *transfer, struct runner *runner, const char *input_path,
                  struct error *error);

/* The same for the one input of a file that is already open, and outlasts the transfer. That is not read
 * again, if its samples can be had in any order. */
int transfer_open_again(struct transfer *transfer, struct runner *runner, const struct input *opened,
                        struct error *error);

/* Plans, opens the outputs, and leaves the pump ready. The chain's last statement goes to `output_path`,
 * unless that is NULL. */
int transfer_start(struct transfer *transfer, const char *output_path, const struct file_type *type,
                   struct error *error);

/* The last step of that, for a command that plans and opens its outputs itself. The job has been measured. */
int transfer_open_stream(struct transfer *transfer, struct ports_job *job, struct error *error);

/* Takes the run's status so far, and returns its last. After a success it finishes the outputs, and warns of
 * whatever the job met. After a failure it keeps what a live input has given, which cannot be had again. */
int transfer_end(struct transfer *transfer, int status, struct error *error);
void transfer_close(struct transfer *transfer);

/* From 0 to 1, or -1 if the first input's end is not known. */
double transfer_progress(const struct transfer *transfer);

/* Of all inputs. */
int64_t transfer_bytes_read(const struct transfer *transfer);
