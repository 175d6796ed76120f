/* What radio programs write into the names of their recordings. */
#pragma once

#include "base/util.h"

/* Whatever the name does not tell is NULL or 0. */
struct hints {
    const char *format;
    double rate_hz, center_hz;
    int64_t utc_ns; /* of the first sample */
};

struct hints hints_from_name(const char *path);
