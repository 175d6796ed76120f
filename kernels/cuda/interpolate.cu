#include "kernels/cuda/interpolate_staged.cuh"

namespace
{

constexpr int OUTPUTS_EACH = 4; /* for a thread, which loads each coefficient once for all of them */

struct interpolate_job {
    interpolate shape;
    const float *table;
    int64_t in_first, out_first;
    int inputs;
    divisor outputs, cells;
    int sharers; /* a power of two, up to a warp */
    int total;
};

/* `sharers` neighbouring threads own a few outputs, and take their taps in turn, so that the loads coalesce
 * even where outputs lie far apart. The issue of instructions limits it. `Terms` is the shape's, or 0 for
 * any. */
template <class Value, int Terms>
__global__ void interpolate_kernel(const __grid_constant__ interpolate_job job, const Value *__restrict__ in,
                                   Value *out)
{
    const interpolate &shape = job.shape;
    int sharer = int(threadIdx.x) & (job.sharers - 1), spacing = BLOCK_THREADS / job.sharers;
    int first = int(blockIdx.x) * spacing * OUTPUTS_EACH + int(threadIdx.x) / job.sharers;
    int terms = Terms ? Terms : shape.terms, cells = job.cells.value;
    int origins[OUTPUTS_EACH], lowest[OUTPUTS_EACH], counts[OUTPUTS_EACH];
    float offsets[OUTPUTS_EACH];
    Value sums[OUTPUTS_EACH] = {};
#pragma unroll
    for (int i = 0; i < OUTPUTS_EACH; i++) {
        position at(min(first + i * spacing, job.total - 1), job.outputs, job.cells);
        interpolate_place place = interpolate_place_of(&shape, job.out_first + at.step);
        int start = int(place.first - job.in_first);
        offsets[i] = place.offset;
        origins[i] = int(unsigned(at.record * job.inputs + start) * unsigned(cells)) + at.cell;
        lowest[i] = max(int(!interpolate_has_first(&shape, place.offset)), -start);
        counts[i] = max(0, min(shape.taps - !interpolate_has_last(&shape, place.offset), job.inputs - start) -
                               lowest[i]);
    }
#pragma unroll 2
    for (int tap = sharer; tap < shape.taps; tap += job.sharers) {
        const float *column = job.table + tap;
        float weights[OUTPUTS_EACH];
#pragma unroll
        for (int i = 0; i < OUTPUTS_EACH; i++)
            weights[i] = __ldg(column + (terms - 1) * shape.taps);
#pragma unroll
        for (int term = terms - 2; term >= 0; term--) {
            float coefficient = __ldg(column + term * shape.taps);
#pragma unroll
            for (int i = 0; i < OUTPUTS_EACH; i++)
                weights[i] = fmaf(weights[i], offsets[i], coefficient);
        }
#pragma unroll
        for (int i = 0; i < OUTPUTS_EACH; i++)
            if (unsigned(tap - lowest[i]) < unsigned(counts[i]))
                sums[i] = multiply_add(
                    weights[i], in[int(unsigned(origins[i]) + unsigned(tap) * unsigned(cells))], sums[i]);
    }
#pragma unroll
    for (int i = 0; i < OUTPUTS_EACH; i++) {
        float2 sum = widen(sums[i]);
        for (int lanes = job.sharers / 2; lanes > 0; lanes /= 2)
            sum = sum + float2{__shfl_xor_sync(WHOLE_WARP, sum.x, lanes),
                               __shfl_xor_sync(WHOLE_WARP, sum.y, lanes)};
        if (sharer == 0 && first + i * spacing < job.total)
            out[first + i * spacing] = narrow<Value>(sum);
    }
}

template <class Value, int Terms>
void launch_for(const cuda_call &fused, const interpolate_job &job)
{
    launch<interpolate_kernel<Value, Terms>>(
        {divide_up(job.total, BLOCK_THREADS / job.sharers * OUTPUTS_EACH)}, fused.lane->stream, job,
        static_cast<const Value *>(fused.call.in), static_cast<Value *>(fused.call.out));
}

template <class Value, int Terms = 8>
void launch_by_terms(const cuda_call &fused, const interpolate_job &job)
{
    if constexpr (Terms < 3)
        launch_for<Value, 0>(fused, job);
    else if (job.shape.terms == Terms)
        launch_for<Value, Terms>(fused, job);
    else
        launch_by_terms<Value, Terms - 1>(fused, job);
}

bool interpolate_launch(const cuda_call *fused)
{
    if (interpolate_staged_fits(fused->call.stage)) {
        interpolate_staged_launch(*fused);
        return true;
    }
    const stage_call &call = fused->call;
    const interpolate &shape = *interpolate_of(call.stage);
    int64_t cells = call.stage->in.cells, outputs = range_count(call.out_range);
    int sharers = 1;
    while (2 * sharers * min64(cells, 4) <= WARP && 2 * uint64_t(sharers) <= shape.whole)
        sharers *= 2;
    interpolate_job job = {shape,
                           reinterpret_cast<const float *>(call.tables + shape.table),
                           call.in_range.first,
                           call.out_range.first,
                           int(range_count(call.in_range)),
                           divisor(outputs),
                           divisor(cells),
                           sharers,
                           int(call.records * outputs * cells)};
    if (call.stage->in.format.is_complex)
        launch_by_terms<float2>(*fused, job);
    else
        launch_by_terms<float>(*fused, job);
    return true;
}

unsigned interpolate_traits(const stage *filter)
{
    return interpolate_staged_fits(filter) ? TAKES_PACKED | TAKES_SHIFT : 0;
}

} // namespace

const cuda_stage interpolate_cuda = {interpolate_launch, interpolate_traits};
