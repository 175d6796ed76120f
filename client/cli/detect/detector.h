/* From rows to signals: keeps the floor up to date, and passes each row to the cutter and the tracker. */
#pragma once

#include "base/crew.h"
#include "client/cli/detect/tracks.h"

#define HELD_ROWS 64

struct detector {
    struct noise_floor floor;
    struct crew *crew; /* which shares the cutting of many rows */
    struct pieces pieces[MOST_ROWS_AT_ONCE];
    struct tracker tracker;
    /* The first rows wait here until the floor is known. */
    struct row held[HELD_ROWS];
    float *held_values;
    int held_count;
    bool has_floor;
    int rows_since_sample;
    int64_t slots; /* so far */
};

/* `threshold` is a ratio of powers. `give` is called for each signal, soon after its end. These return false
 * if out of memory. Release it in any case, and don't move it. */
bool detector_init(struct detector *detector, int bins, float threshold,
                   void (*give)(void *context, const struct piece *signal), void *context);
bool detector_add_rows(struct detector *detector, const struct row *rows, int count);
bool detector_finish(struct detector *detector);
void detector_release(struct detector *detector);
