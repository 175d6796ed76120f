/* One GPU as a device, for this folder's own use. It has two kinds of lane.
 *
 * The bulk lane (cuda_bulk.c) has a stream each for upload, compute and download, chained by events over
 * `buffers` sets of device memory: shard n+1 goes up while n is computed and n-1 comes down.
 *
 * A quick lane (cuda_quick.c), for small and live shards, is one stream of high priority. There are two,
 * since a small kernel mostly waits for the link. The copy engines ignore priority, so it never uses them:
 * its kernels read and write pinned host memory themselves.
 *
 * In either, kernels use a span that is on the GPU already where it lies.
 *
 * The bulk lane belongs to the bulk thread, and the quick lanes to the main one. Plans and transforms are
 * loaded on streams of their own. */
#pragma once

#include "daemon/worker/cuda_gpus.h"
#include "daemon/worker/cuda_imports.h"
#include "daemon/worker/cuda_pinning.h"
#include "kernels/cuda/cuda.h"

#define STAGING_BYTES (2 * LIVE_SHARD_BYTES)
#define SMALL_SET_BYTES (8 * MIB)
#define STAGING_ALIGNMENT 256
#define COPY_ALIGNMENT 4096
#define SPAN_PADDING_BYTES (2 * COPY_ALIGNMENT * MOST_STAGES) /* each span starts and ends within a page */
#define QUICK_ARRAY_BYTES (CUDA_FFT_BATCH_POINTS * (int64_t)sizeof(float2))

enum lane {
    LANE_QUICK,
    LANE_QUICK_SECOND,
    LANE_BULK,
    LANES,
};

/* Pinned memory of our own. Going through it is quicker than pinning a buffer for one small shard. */
struct staging {
    _Alignas(STAGING_ALIGNMENT) char in[STAGING_BYTES];
    char out[STAGING_BYTES];
    struct tally tally;
};

/* What goes with a task's slot. */
struct flight {
    cudaEvent_t done;
    enum lane lane;
    int64_t turn;              /* a lane's shards finish in the order that they started */
    char *staged[MOST_STAGES]; /* for each span of output: where it is staged, or NULL */
    int64_t started_ns;
};

/* Items of a ring that are on the device, counted as a worker_span's position is. */
struct held_items {
    uint64_t owner; /* the job or the source whose ring it is */
    int64_t first, end;
    const char *data;
};

struct buffer_set {
    char *in, *out;
    struct held_items held[MOST_STAGES]; /* by stage, what `in` was last given */
    int held_count;                      /* the rest are empty */
    cudaEvent_t uploaded, computed;
    cudaEvent_t downloaded; /* a flight's `done`: each event between two copies costs the link a little */
};

struct device {
    struct cuda_lane lanes[LANES];
    int64_t started[LANES], finished[LANES], finished_ns[LANES];
    int ordinal;
    _Atomic int64_t live_until_ns; /* live jobs count as being about for a while after each shard of one */
    cudaStream_t upload, download;
    cudaStream_t plan_stream, fft_stream;
    struct buffer_set sets[WORKER_BULK_SHARDS];
    int set_count;
    int64_t set_turn;                /* of the next shard that takes one of those */
    struct buffer_set small_set;     /* for small shards between two large ones */
    int64_t large_bytes, large_turn; /* of the last shard that did not take that; its turn in the lane */
    struct tally *tally;             /* the bulk lane's, on the device */
    void *quick_in[LANE_BULK];
    void *pool_anchor;       /* makes the memory pool keep its first block */
    struct staging *staging; /* for each slot, and one more for loading plans */
    struct flight flights[WORKER_MOST_SHARDS];
};

/* A plan's state on the device. */
struct loaded_plan {
    void *tables;
    uint8_t fusions[MOST_STAGES];
    bool is_read_once[MOST_PORTS]; /* each input, by one stage */
};

/* What a span takes of the staging memory. */
static inline int64_t staged_bytes(const struct span *span)
{
    return round_up(span_bytes(span), STAGING_ALIGNMENT);
}

/* cuda_plans.c: what the device loads, and the use of that. */
int cuda_load_plan(struct device *device, const struct plan_image *image, void **state, struct error *error);
void cuda_unload_plan(struct device *device, void *state);
int cuda_make_fft(struct device *device, int64_t size, void **state, struct error *error);
void cuda_destroy_fft(struct device *device, void *state);

/* Queues the kernels of a task whose spans have been located. */
cudaError_t cuda_run_task(struct device *device, enum lane lane, struct task *task, struct tally *tally);

/* Each of these queues all of a task, and last its flight's `done`. */
cudaError_t cuda_start_bulk(struct device *device, struct task *task, struct flight *flight);
cudaError_t cuda_start_quick(struct device *device, struct task *task, struct flight *flight);

bool cuda_fits_quick_lane(struct task *task);

static inline bool cuda_fft_fits_quick_lane(int64_t size)
{
    return size <= STAGING_BYTES;
}
