/* Decides how large a job's rings must be, and should be. */
#pragma once

#include "daemon/schedule/layout.h"

/* In bytes. */
struct ring_size {
    int64_t least;   /* with less, the job could deadlock */
    int64_t waiting; /* of that, what may lie there while a join waits for its other sources */
};

/* Fills in an entry for each stage that has a ring. */
void ring_sizes_find(const struct job *job, struct ring_size *sizes);

/* What keeps every worker busy with shards that take `shard_bytes` of the ring. */
int64_t ring_sizes_best(const struct job *job, const struct ring *ring, struct ring_size size,
                        int64_t shard_bytes);

/* The same for a scratch ring. */
int64_t ring_sizes_scratch(const struct job *job, const struct ring *ring, struct ring_size size,
                           int64_t shard_bytes);
