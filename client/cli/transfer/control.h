/* --control FIFO: each line that comes through it is a chain for the running stream to switch to. */
#pragma once

#include "client/cli/out/legs.h"
#include "client/cli/transfer/ports.h"
#include "syntax/chain.h"

struct control {
    const char *path;
    int fd;
    bool is_own;       /* the FIFO was made for this run, and goes with it */
    bool is_too_long;  /* the line that is coming in */
    size_t line_bytes; /* so far */
    char line[MOST_CHAIN_BYTES + 1];
    gpudsp_plan **plans; /* that the outputs have yet to leave behind */
    int plan_count;
};

/* What is switched. The legs are those of each output. */
struct controlled {
    gpudsp_client *client;
    gpudsp_stream *stream;
    const struct ports *ports;
    struct legs *legs;
    bool is_quiet;
};

/* Makes the FIFO if there is none. */
int control_open(const char *path, struct control **control, struct error *error);
void control_close(struct control *control);

/* Acts on the lines that have come. One that cannot be switched to gets a warning, and the run goes on. */
int control_step(struct control *control, const struct controlled *run, struct error *error);
