#include "kernels/cuda/ends.cuh"

extern "C" {
#include "kernels/stages/overlap.h"
}

namespace
{

constexpr int FLOATS_EACH = 4; /* so that a thread has several loads under way */

struct overlap_divisors {
    divisor outputs, floats, inner, hop;
};

/* A thread owns a few floats of the output. Memory limits it. */
__global__ void overlap_kernel(const __grid_constant__ overlap_call frames, float *out, overlap_divisors by,
                               int total)
{
    int first = int(blockIdx.x * FLOATS_EACH * BLOCK_THREADS + threadIdx.x);
    float results[FLOATS_EACH];
#pragma unroll
    for (int i = 0; i < FLOATS_EACH; i++) {
        position at(min(first + i * BLOCK_THREADS, total - 1), by.outputs, by.floats);
        int outer = by.inner.quotient(at.cell), n = frames.first + at.step, frame = by.hop.quotient(n);
        int column = at.record * frames.frames * frames.item_floats + at.cell +
                     outer * (frames.shape.length - 1) * by.inner.value;
        results[i] = overlap_one(&frames, frames.in + column, frame, n - frame * by.hop.value);
    }
#pragma unroll
    for (int i = 0; i < FLOATS_EACH; i++)
        if (first + i * BLOCK_THREADS < total)
            out[first + i * BLOCK_THREADS] = results[i];
}

bool overlap_launch(const cuda_call *fused)
{
    const stage_call &call = fused->call;
    overlap_call frames = overlap_call_of(&call);
    int floats = int(item_floats(call.stage->out)), total = int(call.records) * frames.outputs * floats;
    overlap_divisors by = {divisor(frames.outputs), divisor(floats), divisor(frames.shape.inner),
                           divisor(frames.shape.hop)};
    launch<overlap_kernel>(one_thread_each(divide_up(total, FLOATS_EACH)), fused->lane->stream, frames,
                           static_cast<float *>(call.out), by, total);
    return true;
}

} // namespace

const cuda_stage overlap_cuda = {overlap_launch, nullptr};
