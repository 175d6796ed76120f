/* Has the GPUs reduce a picture's items to its rows, so that only those come back.
 *
 * The chain gets a further output for each extreme that the picture needs, such as
 *
 *     signal | expr x | expr where(x - x == 0, x, log(0)) | integrate count=583 op=max
 *
 * `integrate` gives only whole blocks. So the picture's own output stays, cut down to the items of a last,
 * short row. */
#pragma once

#include "client/cli/out/png_out.h"
#include "client/cli/transfer/ports.h"

struct pooled_port {
    struct output *picture;
    struct extreme extreme;
    int64_t rows; /* that have come */
};

struct pooling {
    gpudsp_plan *plan;                           /* NULL if nothing is pooled */
    struct pooled_port ports[GPUDSP_MOST_PORTS]; /* which follow the run's own outputs */
    int count;
};

/* Changes the job, and measures it again, if some of the open `outputs` are pictures of many items. If the
 * longer chain is refused, as by an older daemon, the pictures pool their items themselves. Returns an exit
 * status. Destroy the plan in any case. */
int pooling_start(struct pooling *pooling, gpudsp_client *client, const struct chain *chain,
                  const struct ports *ports, struct output *outputs, struct ports_job *job,
                  struct error *error);

/* Takes rows that have come from a port. */
void pooling_take(struct pooled_port *port, const float *values, int64_t rows);
