/* Launching kernels, in a way that also lists each one for warm-up. */
#pragma once

#include <cuda_runtime.h>
#include <cufft.h>
#include <math.h>
#include <string.h>

extern "C" {
#include "kernels/cuda/cuda.h"
}

constexpr int BLOCK_THREADS = 256;
constexpr int WARP = 32;
constexpr unsigned WHOLE_WARP = 0xffffffffU;

/* Constructed before main(), once for each kernel that some code can launch. */
struct kernel_listing {
    explicit kernel_listing(const void *listed);
    const void *kernel;
    const kernel_listing *next;
};

template <auto Kernel>
inline const kernel_listing listing_of{reinterpret_cast<const void *>(Kernel)};

struct launch_shape {
    int64_t blocks;
    int threads = BLOCK_THREADS;
    int shared_bytes = 0;
};

/* Enough blocks for a thread each. */
inline launch_shape one_thread_each(int64_t count)
{
    return {divide_up(count, BLOCK_THREADS)};
}

/* Hands out a lane's scratch memory, for the length of one stage's call. */
struct scratch {
    char *next;
    int64_t left;

    explicit scratch(const cuda_lane *lane)
        : next(reinterpret_cast<char *>(lane->scratch)), left(lane->array_bytes)
    {
    }

    /* NULL unless that leaves `spared` bytes. */
    void *take(int64_t bytes, int64_t spared = 0)
    {
        bytes = round_up(bytes, CUDA_AREA_ALIGNMENT);
        if (bytes + spared > left)
            return nullptr;
        left -= bytes;
        return (next += bytes) - bytes;
    }
};

template <auto Kernel, class... Arguments>
void launch(launch_shape shape, cudaStream_t stream, Arguments... arguments)
{
    (void)&listing_of<Kernel>;
    Kernel<<<unsigned(shape.blocks), shape.threads, shape.shared_bytes, stream>>>(arguments...);
}

__device__ inline int thread_index()
{
    return int(blockIdx.x * blockDim.x + threadIdx.x);
}
