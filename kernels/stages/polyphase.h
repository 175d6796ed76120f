/* Polyphase: y[m] = sum_n h[m*down + offset - n*up] x[n], computed directly. Short filters, decimators and
 * resamplers all lower to it.
 *
 * As a *bank*, it first multiplies each cell by each of several oscillators, and filters every product. So
 * many tuned receivers never exist at the input rate. */
#pragma once

#include "kernels/stages/map.h"
#include "kernels/stages/routing.h"

/* `up` and `down` are the stage's reach.per and reach.step, and `offset` is its reach.last. Row r of the
 * table holds h[r], h[r + up], ... from its right-hand end, so that it runs the same way as the input.
 * Several filters follow one another in the table, and have up = 1. */
struct polyphase {
    struct routing routing; /* of filters. Its fan-out is a bank's too */
    int taps;               /* of each */
    int row_length;
    int64_t real_rows, imaginary_rows; /* offsets of tables */
    int64_t columns;                   /* if up > 1, the real rows again, as [tap][output mod up] */
    bool complex_taps;
    bool only_shifts;
    int receivers;       /* of a bank, or 0 */
    int64_t oscillators; /* the offset of their table */
};

/* Where an output falls: on input `newest`, with row `row`. */
struct polyphase_start {
    int64_t newest;
    int row;
};

struct program;
struct coefficients;

/* A bank that only shifts. Returns its oscillators to fill in, before any other table is made; or NULL. */
struct oscillator *polyphase_append_bank(struct program *program, int64_t receivers);

/* `taps` has routing.rows filters. */
int polyphase_append(struct program *program, const struct coefficients *taps, struct routing routing,
                     int64_t up, int64_t down, int64_t offset);

/* Makes a filter that reads such a bank, and does not fan out, the bank's filter. */
void polyphase_take_bank(struct stage *stage, const struct stage *bank);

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

static inline bool polyphase_only_shifts(const struct stage *stage)
{
    return stage->kind == STAGE_POLYPHASE && polyphase_of(stage)->only_shifts;
}

/* Whether what it filters is complex. */
static inline bool polyphase_filters_complex(const struct stage *stage)
{
    return stage->in.format.is_complex || polyphase_of(stage)->receivers;
}

/* Where in a table the rows are that make an output cell. */
PORTABLE int polyphase_first_tap(struct polyphase filter, int cell)
{
    return routing_row(filter.routing, cell) * filter.row_length;
}

/* Rows differ in length by one. The missing tap is skipped and not multiplied by zero, or a NaN outside
 * the stage's reach would spoil an output under some shardings and not others. */
PORTABLE int polyphase_taps_in_row(struct polyphase filter, int up, int row)
{
    return filter.row_length - (row + (filter.row_length - 1) * up >= filter.taps);
}
