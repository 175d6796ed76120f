/* A lane's memory, and its bounded cache of cuFFT plans. They share one work area. */
#include "kernels/cuda/cuda.h"

cudaError_t cuda_lane_open(struct cuda_lane *lane, int64_t array_bytes, int priority)
{
    *lane = (struct cuda_lane){.array_bytes = array_bytes};
    cudaError_t status = cudaStreamCreateWithPriority(&lane->stream, cudaStreamNonBlocking, priority);
    if (!status)
        status = cudaMalloc((void **)&lane->between, (size_t)cuda_between_bytes(array_bytes));
    if (!status)
        status = cudaMalloc((void **)&lane->fft_batch, (size_t)array_bytes);
    /* The unused lines of a short batch are transformed too. */
    return status ? status : cudaMemsetAsync(lane->fft_batch, 0, (size_t)array_bytes, lane->stream);
}

void cuda_lane_close(struct cuda_lane *lane)
{
    cuda_fft_clear(lane);
    cudaFree(lane->between);
    cudaFree(lane->fft_batch);
    cudaStreamDestroy(lane->stream);
}

static void destroy(struct cuda_lane *lane, struct cuda_fft *fft)
{
    if (!fft->size)
        return;
    cudaStreamSynchronize(lane->stream);
    cufftDestroy(fft->handle);
    *fft = (struct cuda_fft){0};
}

void cuda_fft_clear(struct cuda_lane *lane)
{
    for (int i = 0; i < CUDA_FFT_CACHE_ENTRIES; i++)
        destroy(lane, &lane->ffts[i]);
    cudaFree(lane->fft_work);
    lane->fft_work = NULL;
    lane->fft_work_bytes = 0;
}

static bool grow_work(struct cuda_lane *lane, size_t bytes)
{
    void *work;
    if (bytes <= lane->fft_work_bytes)
        return true;
    if (cudaMalloc(&work, bytes) != cudaSuccess)
        return false;
    cudaStreamSynchronize(lane->stream);
    cudaFree(lane->fft_work);
    lane->fft_work = work;
    lane->fft_work_bytes = bytes;
    return true;
}

/* Runs the plan once each way, which loads its kernels. */
static bool create(struct cuda_lane *lane, int size, struct cuda_fft *fft)
{
    size_t work_bytes = 0;
    if (size * (int64_t)sizeof(float2) > lane->array_bytes || cufftCreate(&fft->handle) != CUFFT_SUCCESS)
        return false;
    fft->size = size;
    fft->batch = (int)max64(1, CUDA_FFT_BATCH_POINTS / size);
    if (cufftSetAutoAllocation(fft->handle, 0) == CUFFT_SUCCESS &&
        cufftMakePlan1d(fft->handle, size, CUFFT_C2C, fft->batch, &work_bytes) == CUFFT_SUCCESS &&
        cufftSetStream(fft->handle, lane->stream) == CUFFT_SUCCESS && grow_work(lane, work_bytes) &&
        cuda_fft_run(lane, fft, false) && cuda_fft_run(lane, fft, true))
        return true;
    destroy(lane, fft);
    cudaGetLastError(); /* a failed allocation must not be taken for a later kernel's error */
    return false;
}

const struct cuda_fft *cuda_fft_get(struct cuda_lane *lane, int size)
{
    size_t at = 0;
    while (at + 1 < CUDA_FFT_CACHE_ENTRIES && lane->ffts[at].size != size)
        at++;
    if (lane->ffts[at].size != size) {
        destroy(lane, &lane->ffts[at]);
        if (!create(lane, size, &lane->ffts[at]))
            return NULL;
    }
    struct cuda_fft fft = lane->ffts[at];
    memmove(lane->ffts + 1, lane->ffts, at * sizeof fft);
    lane->ffts[0] = fft;
    return lane->ffts;
}

bool cuda_fft_run_between(struct cuda_lane *lane, const struct cuda_fft *fft, const float2 *from, float2 *to,
                          bool inverse)
{
    return (!lane->fft_work || cufftSetWorkArea(fft->handle, lane->fft_work) == CUFFT_SUCCESS) &&
           cufftExecC2C(fft->handle, (float2 *)from, to, inverse ? CUFFT_INVERSE : CUFFT_FORWARD) ==
               CUFFT_SUCCESS;
}

bool cuda_fft_run(struct cuda_lane *lane, const struct cuda_fft *fft, bool inverse)
{
    return cuda_fft_run_between(lane, fft, lane->fft_batch, lane->fft_batch, inverse);
}
