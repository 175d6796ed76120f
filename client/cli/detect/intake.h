/* Makes rows of what three ports of a stream give, where it lies in their rings if that can be. The rows are
 * taken on a thread of their own, so that the input is read meanwhile. */
#pragma once

#include "base/error.h"
#include "client/cli/detect/background.h"
#include "client/cli/detect/row.h"
#include "gpudsp.h"

/* The plan's outputs, in their order. */
enum intake_port {
    PORT_SLOTS,
    PORT_MEAN,
    PORT_LOWEST,
    INTAKE_PORTS,
};

/* What a port has ready, and how much of it has been used. */
struct ready {
    const char *spectra;
    int64_t bytes; /* of one */
    int64_t count, used;
};

struct intake {
    gpudsp_stream *stream;
    int first_port, bins;
    int (*take)(void *context, const struct row *rows, int count, struct error *error);
    void *context;
    slot_code *gathered; /* the slots of a row that came in parts */
    float *spare;        /* room for three spectra */
    int gathered_count;
    int64_t slots; /* of the rows so far */
    struct background background;
    /* The thread's, while it is busy: */
    struct ready ready[INTAKE_PORTS];
    struct error failure;
};

/* Once the first fields are filled. Release it in any case. */
int intake_start(struct intake *intake, struct error *error);
void intake_release(struct intake *intake);

/* Returns whether anything had come, or an error. Call it again when the daemon or the background has news.
 */
int intake_step(struct intake *intake, struct error *error);

/* Waits for the rows that are under way, and takes no more. */
void intake_stop(struct intake *intake);

/* Makes a last, short row of the slots that are left. */
int intake_finish(struct intake *intake, struct error *error);
