#include "kernels/cuda/ends.cuh"

extern "C" {
#include "kernels/stages/discriminate.h"
}

namespace
{

constexpr int OUTPUTS = 4;

/* A thread owns a few outputs, a block apart. An output is `skipped` values further on in the source, and
 * `extra` more for each record before its own. The arc tangent limits it. */
template <class Value>
__global__ void discriminate_kernel(const Value *__restrict__ in, float *out, float gain, int cells,
                                    int skipped, int extra, divisor record_values, int total)
{
    int first = int(blockIdx.x * BLOCK_THREADS * OUTPUTS + threadIdx.x);
    float2 now[OUTPUTS], before[OUTPUTS];
#pragma unroll
    for (int i = 0; i < OUTPUTS; i++) {
        int index = min(first + i * BLOCK_THREADS, total - 1), record = record_values.quotient(index);
        const Value *newest = in + index + skipped + record * extra;
        now[i] = widen(*newest);
        before[i] = widen(index - record * record_values.value + skipped >= cells ? newest[-cells] : Value{});
    }
#pragma unroll
    for (int i = 0; i < OUTPUTS; i++)
        if (first + i * BLOCK_THREADS < total)
            out[first + i * BLOCK_THREADS] =
                gain * discriminate_angle(now[i].x, now[i].y, before[i].x, before[i].y);
}

template <class Value>
void launch_for(const cuda_call &fused)
{
    const stage_call &call = fused.call;
    int cells = fused.source.cells, values = int(range_count(call.out_range)) * cells,
        total = int(call.records) * values;
    launch<discriminate_kernel<Value>>(one_thread_each(divide_up(total, OUTPUTS)), fused.lane->stream,
                                       static_cast<const Value *>(call.in), static_cast<float *>(call.out),
                                       discriminate_of(call.stage)->gain, cells,
                                       int(call.out_range.first - fused.source.first) * cells,
                                       fused.source.count * cells - values, divisor(values), total);
}

bool discriminate_launch(const cuda_call *fused)
{
    (fused->call.stage->in.format.is_complex ? launch_for<float2> : launch_for<float>)(*fused);
    return true;
}

} // namespace

const cuda_stage discriminate_cuda = {discriminate_launch, nullptr};
