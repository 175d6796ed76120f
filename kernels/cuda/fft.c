/* cuFFT's plans. Those of a lane run one after another, so they share their work areas. */
#include <stdlib.h>

#include "kernels/cuda/cuda.h"

struct cuda_fft_work {
    struct list link;
    void *data;
    int64_t bytes;
    int users;
};

/* Not one that is far too large, which a small transform would then keep alive. */
static struct cuda_fft_work *take_work(struct cuda_lane *lane, int64_t bytes, cudaStream_t stream)
{
    list_for_each (link, &lane->fft_works) {
        struct cuda_fft_work *work = CONTAINER_OF(link, struct cuda_fft_work, link);
        if (work->bytes >= bytes && work->bytes <= 2 * bytes) {
            work->users++;
            return work;
        }
    }
    struct cuda_fft_work *work = malloc(sizeof *work);
    void *data;
    if (!work || cuda_allocate(&data, bytes, stream) != cudaSuccess) {
        free(work);
        return NULL;
    }
    *work = (struct cuda_fft_work){.data = data, .bytes = bytes, .users = 1};
    list_init(&work->link);
    list_move_last(&lane->fft_works, &work->link);
    return work;
}

void cuda_fft_destroy(struct cuda_fft *fft, cudaStream_t stream)
{
    if (!fft->size)
        return;
    cufftDestroy(fft->handle);
    if (fft->work && --fft->work->users == 0) {
        list_remove(&fft->work->link);
        cuda_free(fft->work->data, stream);
        free(fft->work);
    }
    *fft = (struct cuda_fft){0};
}

static bool aim(const struct cuda_fft *fft, cudaStream_t stream, void *work)
{
    return cufftSetStream(fft->handle, stream) == CUFFT_SUCCESS &&
           cufftSetWorkArea(fft->handle, work) == CUFFT_SUCCESS;
}

/* Runs the plan once each way, which loads its kernels. The lane may be busy, so that is in other memory. If
 * there is none to spare, the first shard loads them. */
static bool rehearse(const struct cuda_fft *fft, cudaStream_t stream)
{
    int64_t bytes = round_up((int64_t)fft->batch * fft->size * (int64_t)sizeof(float2), CUDA_AREA_ALIGNMENT);
    void *data;
    if (cuda_allocate(&data, bytes + fft->work->bytes, stream) != cudaSuccess)
        return true;
    bool has_run = cudaMemsetAsync(data, 0, (size_t)bytes, stream) == cudaSuccess &&
                   aim(fft, stream, (char *)data + bytes) && cuda_fft_run_between(fft, data, data, false) &&
                   cuda_fft_run_between(fft, data, data, true);
    cuda_free(data, stream);
    return has_run;
}

bool cuda_fft_make(struct cuda_lane *lane, int size, cudaStream_t stream, struct cuda_fft *fft)
{
    size_t work_bytes = 0;
    *fft = (struct cuda_fft){0};
    if (size * (int64_t)sizeof(float2) > lane->array_bytes || cufftCreate(&fft->handle) != CUFFT_SUCCESS)
        return false;
    fft->size = size;
    fft->batch = (int)max64(1, CUDA_FFT_BATCH_POINTS / size);
    if (cufftSetAutoAllocation(fft->handle, 0) == CUFFT_SUCCESS &&
        cufftMakePlan1d(fft->handle, size, CUFFT_C2C, fft->batch, &work_bytes) == CUFFT_SUCCESS)
        fft->work = take_work(lane, max64((int64_t)work_bytes, CUDA_AREA_ALIGNMENT), stream);
    bool is_made = fft->work && rehearse(fft, stream) && cudaStreamSynchronize(stream) == cudaSuccess &&
                   aim(fft, lane->stream, fft->work->data);
    if (!is_made)
        cuda_fft_destroy(fft, stream);
    cudaGetLastError(); /* a failed allocation must not be taken for a later kernel's error */
    return is_made;
}

bool cuda_fft_run_between(const struct cuda_fft *fft, const float2 *from, float2 *to, bool inverse)
{
    return cufftExecC2C(fft->handle, (float2 *)from, to, inverse ? CUFFT_INVERSE : CUFFT_FORWARD) ==
           CUFFT_SUCCESS;
}

bool cuda_fft_run(struct cuda_lane *lane, const struct cuda_fft *fft, bool inverse)
{
    return cuda_fft_run_between(fft, lane->scratch, lane->scratch, inverse);
}
