/* How large a job's shards should be, from the configuration and the devices. */
#pragma once

#include "daemon/supervisor/daemon.h"
#include "daemon/supervisor/job_wire.h"

/* `shard_bytes` is the configuration's, now or before a reload. The policy's `sum_bytes` is 0. */
struct shard_policy policy_make(const struct daemon *daemon, int64_t shard_bytes, bool is_live);

/* A stream's rings were chosen for shards that hold no long sum. Those get only the room that one input has
 * to spare. */
int64_t policy_sum_bytes(const struct daemon *daemon, const struct decoded_job *request);
