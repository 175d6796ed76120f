#include "daemon/supervisor/policy.h"

#include "base/clock.h"

#define GPU_BATCH_BYTES (4 * MIB) /* a smaller shard takes longer to queue than to copy */
#define SUM_IN_SHARDS 8           /* the most that a shard grows to hold a block of a sum */
#define SUMS_IN_RING 3            /* the fewest such shards that keep a device busy */

/* How long a shard should compute for, by the rough speed of the slowest device. */
#define GPU_SHARD_NS (3 * MILLISECOND_NS)
#define CPU_SHARD_NS (20 * MILLISECOND_NS)
#define LIVE_SHARD_SHARE 0.1

struct shard_policy policy_make(const struct daemon *daemon, int64_t shard_bytes, bool is_live)
{
    double flops = INFINITY;
    for (int i = 0; i < daemon->pool.count; i++)
        flops = fmin(flops, daemon->scheduler.workers[i].flops_per_ns *
                                (daemon->pool.workers[i].is_cuda ? GPU_SHARD_NS : CPU_SHARD_NS));
    return (struct shard_policy){.bytes = min64(shard_bytes, is_live ? LIVE_SHARD_BYTES : INT64_MAX),
                                 .array_bytes = daemon->pool.options.array_bytes,
                                 .flops = is_live ? flops * LIVE_SHARD_SHARE : flops,
                                 .depth = WORKER_BULK_SHARDS * daemon->pool.count + 2,
                                 .is_live = is_live,
                                 .is_paced = is_live,
                                 .batch_bytes = daemon->pool.workers->is_cuda ? GPU_BATCH_BYTES : 0};
}

int64_t policy_sum_bytes(const struct daemon *daemon, const struct decoded_job *request)
{
    int64_t most =
        request->body.is_live ? 0 : multiply_saturating(SUM_IN_SHARDS, daemon->config->shard_bytes);
    if (!request->body.is_stream)
        return most;
    int64_t spare = (int64_t)(request->inputs->region.bytes / SUMS_IN_RING);
    return request->input_count + request->output_count == 2 ? min64(most, spare) : 0;
}
