/* Everything that a plan is compiled from. */
#pragma once

#include "base/util.h"

/* What a chain calls @name: doubles in C order, in pairs if complex. They need not be aligned. */
struct named_array {
    const char *name;
    const void *values;
    int64_t shape[4];
    int rank;
    bool is_complex;
};

struct plan_request {
    const char *chain;
    const char *format;
    const char *out_format; /* "" for float32 or complex64 */
    double rate_hz;         /* 0 if unknown */
    double center_hz;
    int64_t channels;
    bool channel_axis; /* even if there is one channel */
    const struct named_array *arrays;
    int array_count;
    const char *unit; /* NULL or "" for amplitude */
};
