/* Makes the stand-in's GPU look like a lesser one. The linker sends the worker's calls here.
 *
 * $GPUDSP_STANDIN_SHARED_KIB is its shared memory, past which launches fail as they would on such a card.
 * With $GPUDSP_STANDIN_NO_POOL it has no memory pool, like a vGPU slice. */
#include <cuda_runtime_api.h>
#include <stdlib.h>

/* NOLINTBEGIN(bugprone-reserved-identifier) */
cudaError_t __real_cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device);
cudaError_t __real_cudaMallocAsync(void **data, size_t bytes, cudaStream_t stream);

cudaError_t __wrap_cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device)
{
    cudaError_t status = __real_cudaDeviceGetAttribute(value, attribute, device);
    const char *shared_kib = getenv("GPUDSP_STANDIN_SHARED_KIB");
    if (attribute == cudaDevAttrMaxSharedMemoryPerBlockOptin && shared_kib)
        *value = (int)strtol(shared_kib, NULL, 10) * 1024;
    if (attribute == cudaDevAttrMemoryPoolsSupported && getenv("GPUDSP_STANDIN_NO_POOL"))
        *value = 0;
    return status;
}

cudaError_t __wrap_cudaMallocAsync(void **data, size_t bytes, cudaStream_t stream)
{
    return getenv("GPUDSP_STANDIN_NO_POOL") ? cudaErrorNotSupported
                                            : __real_cudaMallocAsync(data, bytes, stream);
}
/* NOLINTEND(bugprone-reserved-identifier) */
