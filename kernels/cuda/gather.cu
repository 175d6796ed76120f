#include "kernels/cuda/launch.cuh"

extern "C" {
#include "kernels/stages/gather.h"
}

namespace
{

/* A thread owns one float of the output. Memory limits it. */
__global__ void gather_kernel(const float *__restrict__ in, float *out, gather shape, int count)
{
    int index = thread_index(), row = index / shape.width;
    if (index < count)
        out[index] = gather_one(shape, in + row * shape.row, index - row * shape.width);
}

__global__ void moments_kernel(const float *__restrict__ in, float *out, gather shape, int count)
{
    int index = thread_index() * MOMENTS, row = index / shape.width;
    if (index < count)
        gather_moments(shape, in + row * shape.row, index - row * shape.width, out + index);
}

bool gather_launch(const cuda_call *fused)
{
    const stage_call &call = fused->call;
    gather shape = *gather_of(call.stage);
    int count = int(gather_rows(&call)) * shape.width;
    const float *in = static_cast<const float *>(call.in);
    float *out = static_cast<float *>(call.out);
    if (shape.op == REDUCE_MOMENTS)
        launch<moments_kernel>(one_thread_each(count / MOMENTS), fused->lane->stream, in, out, shape, count);
    else
        launch<gather_kernel>(one_thread_each(count), fused->lane->stream, in, out, shape, count);
    return true;
}

} // namespace

const cuda_stage gather_cuda = {gather_launch, nullptr};
