#include "daemon/worker/cuda_imports.h"

#include <cuda.h>
#include <dlfcn.h>

#include "daemon/worker/cuda_gpus.h"

/* The runtime has no calls for this. It has loaded the driver, which we don't link, so that the worker can
 * start on a host that has none and say so. */
#define DRIVER(function) ((__typeof__(&(function)))dlsym(dlopen("libcuda.so.1", RTLD_LAZY), #function))

static CUresult map_allocation(CUmemGenericAllocationHandle allocation, size_t bytes, CUdeviceptr *address)
{
    CUmemAccessDesc access = {.location.type = CU_MEM_LOCATION_TYPE_DEVICE,
                              .flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    cudaGetDevice(&access.location.id);
    CUresult status = DRIVER(cuMemAddressReserve)(address, bytes, 0, 0, 0);
    if (status)
        return status;
    status = DRIVER(cuMemMap)(*address, bytes, 0, allocation, 0);
    if (!status && (status = DRIVER(cuMemSetAccess)(*address, bytes, &access, 1)))
        DRIVER(cuMemUnmap)(*address, bytes);
    if (status)
        DRIVER(cuMemAddressFree)(*address, bytes);
    return status;
}

/* The driver takes a descriptor as a pointer, and gives an address as an integer.
 * NOLINTBEGIN(performance-no-int-to-ptr) */
int imports_map(struct memory *memory, struct error *error)
{
    CUmemGenericAllocationHandle allocation;
    CUdeviceptr address = 0;
    const char *cause = "";
    CUresult status = DRIVER(cuMemImportFromShareableHandle)(&allocation, (void *)(intptr_t)memory->fd,
                                                             CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
    if (!status) {
        status = map_allocation(allocation, (size_t)memory->bytes, &address);
        DRIVER(cuMemRelease)(allocation); /* the mapping keeps it */
    }
    if (!status) {
        memory->device_state = memory->data = (char *)address;
        return 0;
    }
    /* A broken context fails this too, and must not pass for the client's mistake. */
    if (cuda_check(cudaStreamSynchronize(NULL), DEVICE_LOST, "mapping a buffer", error) < 0)
        return DEVICE_LOST;
    DRIVER(cuGetErrorString)(status, &cause);
    return error_set(error, status == CUDA_ERROR_OUT_OF_MEMORY ? -ENOMEM : -EINVAL,
                     "cannot map a buffer on the GPU (%s); it must be one whole allocation of cuMemCreate",
                     cause);
}
/* NOLINTEND(performance-no-int-to-ptr) */

void imports_unmap(struct memory *memory)
{
    DRIVER(cuMemUnmap)((CUdeviceptr)memory->data, (size_t)memory->bytes);
    DRIVER(cuMemAddressFree)((CUdeviceptr)memory->data, (size_t)memory->bytes);
    memory->device_state = NULL;
}

/* On the default stream, which none of the others waits for. A copy to the GPU may return before it is done.
 */
int imports_copy(void *to, const void *from, int64_t bytes, struct error *error)
{
    cudaError_t status = cudaMemcpy(to, from, (size_t)bytes, cudaMemcpyDefault);
    return cuda_check(THEN(status, cudaStreamSynchronize(NULL)), DEVICE_LOST, "copying a buffer", error);
}
