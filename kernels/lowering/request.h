/* Everything that a plan is compiled from. No text is NULL: one that is not given is "". */
#pragma once

#include "kernels/graph/program.h"

#define MAIN_INPUT "in"
#define SIGNAL_NAME_BYTES 32

/* What a chain calls @name: doubles in C order, in pairs if complex. They need not be aligned. */
struct named_array {
    const char *name;
    const void *values;
    int64_t shape[4];
    int rank;
    bool is_complex;
};

struct input_request {
    const char *name;
    const char *format;
    const char *unit; /* "" for amplitude */
    const char *item; /* its axes, as item.h reads them; or "" if it has only channels */
    double rate_hz;   /* 0 if unknown */
    double center_hz;
    int64_t channels;
    bool channel_axis; /* even if there is one channel */
    /* These are as in struct gpudsp_input. The levels are doubles, which need not be aligned. */
    const void *levels;
    int64_t level_count, drop_first, drop_last;
};

struct output_request {
    const char *name;   /* "" for the last statement */
    const char *format; /* "" for float32 or complex64 */
};

struct plan_request {
    const char *chain;
    struct input_request inputs[MOST_PORTS]; /* the first is MAIN_INPUT */
    struct output_request outputs[MOST_PORTS];
    int input_count, output_count;
    const struct named_array *arrays;
    int array_count;
    struct effort effort;
};

/* For one input of `channels`, and the last statement as the one output. */
static inline struct plan_request plan_request_of(const char *chain, const char *format, double rate_hz,
                                                  int64_t channels)
{
    return (struct plan_request){.chain = chain,
                                 .inputs = {{MAIN_INPUT, format, "", "", rate_hz, .channels = channels}},
                                 .outputs = {{"", ""}},
                                 .input_count = 1,
                                 .output_count = 1};
}
