/* An axis of a picture: its title, and round numbers to mark along it. */
#pragma once

#include "base/util.h"

#define MOST_TICKS 48

struct ruler {
    const char *name, *unit;
    double start, end; /* the values at its two ends */
    /* If not NULL, it is cut into `count` equal steps that stand for these values, which follow no rule. */
    const double *listed;
    int64_t count;
    bool is_whole; /* it counts things, so no mark falls between two */
};

struct ticks {
    char title[96]; /* with the unit that the labels are in */
    int count;
    double scale; /* of the labels' type: 1, or less so that more fit */
    struct {
        double at; /* from 0 to 1 */
        char label[48];
    } marks[MOST_TICKS];
};

/* About `wanted` marks, and fewer if their labels are long and `is_level`. */
void ruler_ticks(const struct ruler *ruler, int wanted, bool is_level, struct ticks *ticks);

/* In place of that for a listed ruler, where no value can be told from its neighbours': a mark for each, or
 * for as many as fit. Both sizes are in ems; `widest` limits a label that is not level. */
void ruler_listed_ticks(const struct ruler *ruler, double length, double widest, bool is_level,
                        struct ticks *ticks);

/* One of `count` frequencies in any order, such as "145.5125 MHz", with the digits that tell it from the
 * rest. */
void ruler_name_frequency(const double *listed, int64_t count, int64_t index, char *name, size_t room);

static inline double ruler_fraction(const struct ruler *ruler, double value)
{
    return (value - ruler->start) / (ruler->end - ruler->start);
}
