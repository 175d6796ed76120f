/* Cuts what stands above the floor in one row into pieces: boxes that each hold part of one signal. */
#pragma once

#include "client/cli/detect/noise_floor.h"
#include "client/cli/detect/row.h"

struct piece {
    int64_t start, end; /* slots; the end is not included */
    int low, high;      /* bins; both are included */
    float power;        /* above the floor while it is on, in units of one bin's noise */
    float snr;
    bool is_sideband; /* it looks like a side lobe or skirt of something stronger */
};

struct cutter {
    const struct noise_floor *floor;
    float least_snr;
    struct piece *pieces; /* of the last row */
    int count, capacity;
    float *excess; /* [bin]: that row's mean over the floor, less 1 */
    float *second_excess, *level;
    uint8_t *is_above;
};

/* Returns false if out of memory. Release it in any case. */
bool cutter_init(struct cutter *cutter, const struct noise_floor *floor, float least_snr);
void cutter_release(struct cutter *cutter);

void cutter_cut(struct cutter *cutter, const struct row *row);
