/* The part of a recording that is to be read. */
#pragma once

#include "base/error.h"

enum mark_unit {
    MARK_NONE,
    MARK_ITEMS,
    MARK_SECONDS,
    MARK_UTC,
};

struct mark {
    enum mark_unit unit;
    int64_t items; /* only the field of its unit counts */
    double seconds;
    int64_t utc_ns;
    bool is_from_end; /* it was written with a minus */
};

/* With no start it is from the first item, and with no duration to the last. A duration that is a time of day
 * says where it ends. */
struct range {
    struct mark start, duration;
};

/* Items are a plain number, as 4096 or 2M. Seconds have a unit: 1.5s, 20ms, 10min or 2h. A time of day is ISO
 * 8601's. A minus before items or seconds counts back from the end, which for a source is now. */
int range_parse_mark(const char *text, struct mark *mark, struct error *error);
