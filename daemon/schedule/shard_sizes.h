/* Decides how large a segment's shards are. */
#pragma once

#include "daemon/schedule/layout.h"

/* Fits them to rings of `ring_bytes`, and raises `shard_bytes` to what a full one takes of each ring. Both
 * arrays are by stage, and a ring that could be of any size has INT64_MAX. */
void shard_sizes_fit(struct job *job, struct segment *segment, const int64_t *ring_bytes,
                     int64_t *shard_bytes);
