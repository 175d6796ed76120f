/* A lane's memory, and memory that comes and goes beside it. */
#include "kernels/cuda/cuda.h"

cudaError_t cuda_lane_open(struct cuda_lane *lane, int64_t array_bytes, int priority)
{
    *lane = (struct cuda_lane){.array_bytes = array_bytes};
    list_init(&lane->fft_works);
    cudaError_t status = cudaStreamCreateWithPriority(&lane->stream, cudaStreamNonBlocking, priority);
    if (!status)
        status = cudaMalloc((void **)&lane->between, (size_t)cuda_between_bytes(array_bytes));
    if (!status)
        status = cudaMalloc((void **)&lane->scratch, (size_t)array_bytes);
    /* The unused lines of a short batch are transformed too. */
    return status ? status : cudaMemsetAsync(lane->scratch, 0, (size_t)array_bytes, lane->stream);
}

void cuda_lane_close(struct cuda_lane *lane)
{
    cudaFree(lane->between);
    cudaFree(lane->scratch);
    cudaStreamDestroy(lane->stream);
}

/* A vGPU slice may have none. */
static bool has_pool(void)
{
    int device = 0, is_supported = 0;
    cudaGetDevice(&device);
    cudaDeviceGetAttribute(&is_supported, cudaDevAttrMemoryPoolsSupported, device);
    return is_supported;
}

cudaError_t cuda_allocate(void **data, int64_t bytes, cudaStream_t stream)
{
    return has_pool() ? cudaMallocAsync(data, (size_t)bytes, stream) : cudaMalloc(data, (size_t)bytes);
}

void cuda_free(void *data, cudaStream_t stream)
{
    if (data && has_pool())
        cudaFreeAsync(data, stream);
    else if (data)
        cudaFree(data);
}
