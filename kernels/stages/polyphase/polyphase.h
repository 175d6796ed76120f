/* Polyphase: y[m] = sum_n h[m*down + offset - n*up] x[n], computed directly. Short filters, decimators and
 * resamplers all lower to it. */
#pragma once

#include "kernels/stages/stage.h"

/* `up` and `down` are the stage's reach.per and reach.step, and `offset` is its reach.last. Row r of the
 * table holds h[r], h[r + up], ... from its right-hand end, so that it runs the same way as the input. */
struct polyphase {
    int taps;
    int row_length;
    int64_t real_rows, imaginary_rows; /* offsets of tables */
    int64_t columns;                   /* if up > 1, the real rows again, as [tap][output mod up] */
    bool complex_taps;
};

/* Where an output falls: on input `newest`, with row `row`. */
struct polyphase_start {
    int64_t newest;
    int row;
};

struct program;
struct coefficients;

int polyphase_append(struct program *program, const struct coefficients *taps, int64_t up, int64_t down,
                     int64_t offset);

static inline const struct polyphase *polyphase_of(const struct stage *stage)
{
    return (const struct polyphase *)stage->parameters;
}

static inline struct polyphase_start polyphase_start_of(const struct reach *reach, int64_t output)
{
    int128 upsampled = (int128)output * reach->step + reach->last;
    struct polyphase_start position = {(int64_t)(upsampled / reach->per), (int)(upsampled % reach->per)};
    return position;
}

/* Rows differ in length by one. The missing tap is skipped and not multiplied by zero, or a NaN outside
 * the stage's reach would spoil an output under some shardings and not others. */
PORTABLE int polyphase_taps_in_row(struct polyphase filter, int up, int row)
{
    return filter.row_length - (row + (filter.row_length - 1) * up >= filter.taps);
}
