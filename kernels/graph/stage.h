/* A stage is one of the few computations that operators lower to. It is plain data with no pointers, so
 * a compiled plan passes from the daemon to its workers as it is. */
#pragma once

#include "kernels/graph/format.h"
#include "kernels/graph/kinds.h"
#include "kernels/graph/reach.h"

/* One time step as it lies in memory. */
struct item {
    int64_t cells;
    struct format format;
};

#define STAGE_PARAMETER_BYTES 192

struct stage {
    enum stage_kind kind;
    struct item in, out;
    struct reach reach;
    int64_t fft_size; /* of the transforms that it runs, or 0 */
    double flops;     /* a rough cost of one output cell, by which shards are sized */
    char note[72];    /* what `gpudsp explain` says of it */
    uint64_t parameters[STAGE_PARAMETER_BYTES / sizeof(uint64_t)]; /* the struct in the kind's header */
};

/* What a shard met on its way. The flags are 0 or 1. */
struct tally {
    unsigned long long clipped; /* samples that an integer format could not hold */
    unsigned int non_finite;    /* the input holds NaN or infinity */
    unsigned int underflow;     /* a value was too small for float32 */
};

/* One run of a stage. Arrays are [record][item][cell]. Input outside `in_range` reads as zero: the range
 * holds all that `out_range` reaches within the signal. */
struct stage_call {
    const struct stage *stage;
    const int64_t *length; /* of the whole input; length[-k] is that of the stage k places earlier */
    const char *tables;    /* the plan's coefficients, at the offsets that the parameters hold */
    const void *in;
    void *out;
    struct range in_range, out_range;
    int64_t records;
    struct tally *tally;
};

static inline int64_t item_bytes(struct item item)
{
    return item.cells * format_sample_bytes(item.format);
}

static inline int64_t item_floats(struct item item)
{
    return item.cells * format_parts(item.format);
}
