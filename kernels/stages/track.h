/* Track: y[n] = x[n] exp(2j pi phase(n)), where the frequency follows straight lines. The phase comes from
 * the index and a table, in float64, so nothing accumulates. */
#pragma once

#include "kernels/graph/stage.h"

/* From `start` to that of the next, in items. The first also serves all that is before it. */
struct track_leg {
    double start;
    double phase, frequency, slope; /* at its start, in turns and items */
};

struct track {
    int legs;
    int64_t table; /* offset */
};

struct program;

/* Returns its legs to fill in, before any other table is made; or NULL. */
struct track_leg *track_append(struct program *program, int64_t legs);

static inline const struct track *track_of(const struct stage *stage)
{
    return (const struct track *)stage->parameters;
}

static inline const struct track_leg *track_legs(const struct stage_call *call)
{
    return (const struct track_leg *)(call->tables + track_of(call->stage)->table);
}

PORTABLE int track_find_leg(const struct track_leg *legs, int count, int64_t index)
{
    int low = 0, high = count;
    while (high - low > 1) {
        int middle = (low + high) / 2;
        if (legs[middle].start <= (double)index)
            low = middle;
        else
            high = middle;
    }
    return low;
}

PORTABLE double track_turns_at(const struct track_leg *leg, double index)
{
    double passed = index - leg->start;
    return leg->phase + passed * (leg->frequency + passed * leg->slope / 2);
}

/* From -1/2 to 1/2. */
PORTABLE float track_phase(const struct track_leg *leg, int64_t index)
{
    double turns = track_turns_at(leg, (double)index);
    return (float)(turns - rint(turns));
}
