/* Moves samples from the input, through a stream, to the output. */
#pragma once

#include "client/cli/output.h"

struct pump {
    gpudsp_client *client;
    gpudsp_stream *stream;
    struct input *input;
    struct output *output;
    size_t output_item_bytes;
    int64_t hold_ns; /* how long a pipe's samples are kept, in the hope of more */

    int64_t held_bytes, held_since_ns; /* read into the ring, but not committed */
    bool input_ended;
};

/* From here on, SIGINT and SIGTERM end a pipe's input as if it had closed, and abandon a file with -EINTR.
 * A second one ends the program. */
void pump_catch_signals(void);

int pump_run(struct pump *pump, struct error *error);
