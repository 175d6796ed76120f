/* Moves samples from inputs, through a stream, to outputs. Only pump_sleep() waits, so one thread can
 * keep several pumps going. */
#pragma once

#include "client/cli/transfer/control.h"
#include "client/cli/transfer/pooling.h"

#define MOST_PUMPS 4

enum pump_news {
    PUMP_IDLE,
    PUMP_MOVED,
    PUMP_ENDED,
};

/* One input's way into the stream. */
struct feed {
    struct input *input;
    int64_t held_bytes, held_since_ns; /* read into the ring, but not committed */
    bool has_room, has_ended;
};

struct pump {
    gpudsp_stream *stream;
    struct feed feeds[GPUDSP_MOST_PORTS];
    int feed_count;
    struct output *outputs;
    int output_count;
    struct pooling pooling;
    bool is_listener, has_stopped_listening; /* such a stream has no feeds */
    struct legs *legs;                       /* of each output, or NULL */
    int64_t warned_of_gap_ns;
    struct control *control; /* or NULL */
    struct controlled controlled;
    int news_fd;     /* unless 0, a sleep also ends when this is readable */
    int64_t hold_ns; /* how long a pipe's samples are kept, in the hope of more */
};

/* Whether any input is live, or a source. */
bool pump_is_live(const struct pump *pump);

/* After a failure, writes the output that was ready. */
void pump_drain(struct pump *pump);

/* Returns a pump_news, or an error. A signal ends a live input as if it had closed, and abandons a run that
 * has only files with -EINTR. */
int pump_step(struct pump *pump, struct error *error);

/* Until one of these idle pumps may have something to do. */
void pump_sleep(gpudsp_client *client, struct pump *const *pumps, int count);
