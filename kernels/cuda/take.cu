#include "kernels/cuda/ends.cuh"

extern "C" {
#include "kernels/stages/take.h"
}

namespace
{

/* A thread owns one float of the output. Memory limits it. */
__global__ void take_kernel(const float *__restrict__ in, float *out, const int32_t *indices, int length,
                            divisor count, divisor inner, int total)
{
    int index = thread_index();
    if (index >= total)
        return;
    position at(index, count, inner);
    int from = __ldg(indices + at.step);
    out[index] = from == TAKE_ZERO ? 0 : in[(at.record * length + from) * inner.value + at.cell];
}

bool take_launch(const cuda_call *fused)
{
    const stage_call &call = fused->call;
    const take &shape = *take_of(call.stage);
    int total = int(take_rows(&call)) * shape.count * shape.inner;
    launch<take_kernel>(one_thread_each(total), fused->lane->stream, static_cast<const float *>(call.in),
                        static_cast<float *>(call.out), take_indices(&call), shape.length,
                        divisor(shape.count), divisor(shape.inner), total);
    return true;
}

} // namespace

const cuda_stage take_cuda = {take_launch, nullptr};
