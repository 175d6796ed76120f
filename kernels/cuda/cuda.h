/* Runs stages on a GPU. Everything is queued on a stream, and nothing here waits or allocates for a shard.
 *
 * Arrays are at most 1 GiB, so kernels index them with 32 bits. Kernels are compiled without contraction
 * into fused multiply-adds and say fmaf where they mean it, so that an output's rounding does not depend
 * on which thread, loop tail or fused variant computed it. */
#pragma once

#include <cuda_runtime_api.h>
#include <cufft.h>

#include "base/list.h"
#include "kernels/passes/passes.h"
#include "kernels/stages/map.h"

#define CUDA_FFT_BATCH_POINTS (1 << 21)
#define CUDA_AREA_ALIGNMENT 256

/* A transform for one lane. cuFFT promises equal bits only for equal plans, so a size always runs in batches
 * of the same count. */
struct cuda_fft {
    int size, batch; /* the size is 0 if it has not been made */
    cufftHandle handle;
    struct cuda_fft_work *work;
};

/* A stream with all that its kernels work in. */
struct cuda_lane {
    cudaStream_t stream;
    int64_t array_bytes;
    char *between;         /* the areas of a walk */
    float2 *scratch;       /* one more array, for use within a stage. cuFFT's batch is at its start */
    struct list fft_works; /* the work areas that its transforms share */
};

/* A stage's input, with the map before it fused in. */
struct cuda_source {
    const void *data;
    int64_t first; /* the index of each record's first item */
    int count, cells;
    struct format format;
    bool shifts;
    struct oscillator oscillator;
    bool watched; /* it is an input of the plan, and may hold NaN or infinity */
};

/* The first step of the map after a stage, fused in. */
enum cuda_finish {
    FINISH_NONE,
    FINISH_POWER,
    FINISH_MAGNITUDE,
};

struct cuda_call {
    struct stage_call call;
    struct cuda_lane *lane;
    struct cuda_source source;
    enum cuda_finish finish;
    int frame_size;                   /* the output is written as frames of this many items; usually 1 */
    const struct stage_call *partial; /* the stage and ranges of a partial sum that is fused in; or NULL */
};

/* Beside those of enum kernel_trait. */
#define NEEDS_CUFFT 256

struct cuda_stage {
    /* Queues a call whose output is not empty. Returns false if cuFFT refused. */
    bool (*launch)(const struct cuda_call *call);
    unsigned (*traits)(const struct stage *stage); /* may be NULL */
};

#define CUDA_STAGE(kind, name) extern const struct cuda_stage name##_cuda;
EVERY_STAGE(CUDA_STAGE)

unsigned cuda_traits(const struct stage *stage);
struct cuda_source cuda_source_of(const struct array *array);

/* Loads every kernel, which would otherwise happen at its first launch. */
cudaError_t cuda_load_kernels(void);

/* The shared memory that a block may have, once the kernels are loaded. */
int cuda_shared_limit(void);

/* Two arrays of the workspace, and room to align however many areas they are cut into. */
static inline int64_t cuda_between_bytes(int64_t array_bytes)
{
    return 2 * array_bytes + MOST_STAGES * CUDA_AREA_ALIGNMENT;
}

cudaError_t cuda_lane_open(struct cuda_lane *lane, int64_t array_bytes, int priority);
void cuda_lane_close(struct cuda_lane *lane);

/* Memory from the GPU's pool, which comes and goes without a stall, in the order of `stream`. */
cudaError_t cuda_allocate(void **data, int64_t bytes, cudaStream_t stream);
void cuda_free(void *data, cudaStream_t stream);

/* Whether the stage's calls need a struct cuda_fft. */
bool cuda_needs_fft(const struct stage *stage);

/* Queues a shard whose transforms are the lane's, and whose arrays, tables and tally are within the GPU's
 * reach. `fusions` are from passes_fuse_kernels() with cuda_traits(). Returns false if cuFFT refused; other
 * errors are left for cudaGetLastError(). */
bool cuda_run(struct cuda_lane *lane, const uint8_t *fusions, const struct shard_call *shard);

/* These two work on `stream`, and leave the lane free for another thread to use, but only one thread at a
 * time may call them. The first returns false for want of memory. */
bool cuda_fft_make(struct cuda_lane *lane, int size, cudaStream_t stream, struct cuda_fft *fft);
void cuda_fft_destroy(struct cuda_fft *fft, cudaStream_t stream);

/* Transforms lane->scratch in place. */
bool cuda_fft_run(struct cuda_lane *lane, const struct cuda_fft *fft, bool inverse);

/* The same for a whole batch that lies elsewhere. `from` is kept, unless it is `to`. */
bool cuda_fft_run_between(const struct cuda_fft *fft, const float2 *from, float2 *to, bool inverse);

/* Copies with a kernel, which unlike the copy engines heeds its stream's priority. Both ends are aligned to
 * 16 bytes, and have room for `bytes` rounded up to that. */
void cuda_copy(void *to, const void *from, int64_t bytes, cudaStream_t stream);

/* Moves a tally to `to`, and leaves zeros. */
void cuda_move_tally(struct tally *to, struct tally *from, cudaStream_t stream);
