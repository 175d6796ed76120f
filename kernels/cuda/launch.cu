/* The list of kernels, and the two that belong to no stage. */
#include "kernels/cuda/launch.cuh"

namespace
{

const kernel_listing *listings;
int shared_limit;

__global__ void copy_kernel(uint4 *to, const uint4 *from, int count)
{
    if (int i = thread_index(); i < count)
        to[i] = from[i];
}

__global__ void move_tally_kernel(tally *to, tally *from)
{
    *to = *from;
    *from = tally{};
}

} // namespace

kernel_listing::kernel_listing(const void *listed) : kernel(listed), next(listings)
{
    listings = this;
}

cudaError_t cuda_load_kernels(void)
{
    int device = 0;
    cudaGetDevice(&device);
    cudaError_t status =
        cudaDeviceGetAttribute(&shared_limit, cudaDevAttrMaxSharedMemoryPerBlockOptin, device);
    for (const kernel_listing *listing = listings; listing && !status; listing = listing->next) {
        cudaFuncAttributes attributes;
        status = cudaFuncGetAttributes(&attributes, listing->kernel);
        if (!status)
            status = cudaFuncSetAttribute(listing->kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                          shared_limit - int(attributes.sharedSizeBytes));
    }
    return status;
}

int cuda_shared_limit(void)
{
    return shared_limit;
}

void cuda_copy(void *to, const void *from, int64_t bytes, cudaStream_t stream)
{
    if (int count = int(divide_up(bytes, sizeof(uint4))); count > 0)
        launch<copy_kernel>(one_thread_each(count), stream, static_cast<uint4 *>(to),
                            static_cast<const uint4 *>(from), count);
}

void cuda_move_tally(tally *to, tally *from, cudaStream_t stream)
{
    launch<move_tally_kernel>({1, 1}, stream, to, from);
}
