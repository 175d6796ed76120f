/* The noise's power in each bin, from a few rows that are spread over the recent past. */
#pragma once

#include "base/util.h"

#define FLOOR_ROWS 16

struct noise_floor {
    int bins;
    float bump;             /* what is always this many times above its surroundings is a signal */
    float *power, *inverse; /* [bin] */
    float *rows;            /* [FLOOR_ROWS][bin], a ring */
    int64_t added;
    float *scratch;
};

/* Returns false if out of memory. Release it in any case. */
bool noise_floor_init(struct noise_floor *floor, int bins, float threshold);
void noise_floor_release(struct noise_floor *floor);

/* In place of the oldest. Its values must be finite. */
void noise_floor_add(struct noise_floor *floor, const float *mean);

/* Works out `power` and `inverse`, once a row has been added. */
void noise_floor_update(struct noise_floor *floor);
