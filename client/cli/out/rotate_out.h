/* --rotate: an output that is a series of files, each named NAME_SECONDSs.EXT after the time of its start. */
#pragma once

#include "client/cli/out/output.h"

struct rotation {
    double seconds; /* in each file */
    /* Refuses a name that must not be written. */
    int (*check)(const void *context, const char *path, enum file_kind kind, struct error *error);
    const void *context;
};

/* Why an output cannot be cut by time, or NULL if it can. */
const char *rotate_out_obstacle(const char *path, const struct gpudsp_port *port);

/* In place of output_open(), for an output that has a rotation. */
int rotate_out_open(struct output *output, struct error *error);
