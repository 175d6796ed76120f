/* Makes rows of what three ports of a stream give, where it lies in their rings if that can be. */
#pragma once

#include "base/error.h"
#include "client/cli/detect/row.h"
#include "gpudsp.h"

/* The plan's outputs, in their order. */
enum intake_port {
    PORT_SLOTS,
    PORT_MEAN,
    PORT_LOWEST,
    INTAKE_PORTS,
};

struct intake {
    gpudsp_stream *stream;
    int first_port, bins;
    int (*take)(void *context, const struct row *rows, int count, struct error *error);
    void *context;
    float *gathered; /* the slots of a row that came in parts, and room for two more spectra */
    int gathered_count;
    int64_t slots; /* of the rows so far */
};

/* Once the first fields are filled. Release it in any case. */
int intake_start(struct intake *intake, struct error *error);
void intake_release(struct intake *intake);

/* Returns whether anything had come, or an error. */
int intake_step(struct intake *intake, struct error *error);

/* Makes a last, short row of the slots that are left. */
int intake_finish(struct intake *intake, struct error *error);
