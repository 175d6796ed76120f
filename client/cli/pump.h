/* Moves samples from an input, through a stream, to an output. Only pump_sleep() waits, so one thread can
 * keep several pumps going. */
#pragma once

#include "client/cli/out/output.h"

#define MOST_PUMPS 4

enum pump_news {
    PUMP_IDLE,
    PUMP_MOVED,
    PUMP_ENDED,
};

struct pump {
    gpudsp_stream *stream;
    struct input *input;
    struct output *output;
    int64_t hold_ns; /* how long a pipe's samples are kept, in the hope of more */

    int64_t held_bytes, held_since_ns; /* read into the ring, but not committed */
    bool has_room, input_ended;
};

/* From here on, SIGINT, SIGTERM and SIGHUP end a pipe's input as if it had closed, and abandon a file with
 * -EINTR. A second one ends the program. */
void pump_catch_signals(void);

/* The signal that came, or 0. */
int pump_interruption(void);

/* Returns a pump_news, or an error. */
int pump_step(struct pump *pump, struct error *error);

/* Until one of these idle pumps may have something to do. */
void pump_sleep(gpudsp_client *client, struct pump *const *pumps, int count);
