/* Runs a subgraph on any device: finds each stage's range, gives it memory, and calls the device for it. */
#pragma once

#include "kernels/graph/subgraph.h"

/* Whose kernel does a stage's work, where both run in one shard. passes/passes.h decides that. */
enum fusion {
    FUSED_NOWHERE,
    FUSED_INTO_READER,            /* a map that its only reader applies as it reads */
    FUSED_INTO_SOURCE,            /* the only reader of its source, whose kernel goes on to do this */
    FUSED_FIRST_STEP_INTO_SOURCE, /* the same, for the first of a map's several steps */
};

struct shard_call {
    const struct subgraph *subgraph;
    /* By stage: the data and range of what is given, and of the outputs that are wanted. */
    const struct array *arrays;
    const char *tables;
    int64_t records;
    struct tally *tally;
    void *const *ffts; /* by stage: what its calls get as their `fft` */
};

struct walker {
    void *device;
    const uint8_t *fusions; /* an enum fusion for each stage of the plan, or NULL */
    /* An *area* holds one array between stages. Indices are below walk_most_areas(), and `bytes` is the same
     * throughout a walk. NULL for want of memory. */
    void *(*area)(void *device, int index, int64_t bytes);
    /* For a call whose output is not empty. 0 or an error. */
    int (*run)(void *device, const struct stage_call *call);
};

/* 0, -ENOMEM, or what the walker's `run` failed with. */
int walk_shard(const struct walker *walker, const struct shard_call *shard);

/* The most areas that are in use at once, if the stages run whose count is not 0. */
int walk_most_areas(const struct subgraph *subgraph, const int64_t *counts);
