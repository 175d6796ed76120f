#include "kernels/cuda/ends.cuh"

extern "C" {
#include "kernels/stages/reduce.h"
}

namespace
{

constexpr int MANY_FLOATS = 1 << 21; /* enough threads to fill the GPU, even with four floats each */

/* A thread owns `Each` floats of one output, evenly spaced, and walks their rows in order. With few rows, it
 * takes several floats to keep enough loads under way. */
template <class Total, int Each>
__global__ void reduce_kernel(const float *__restrict__ in, float *out, reduce_rows rows, reduce_op op,
                              Total divisor, int outputs, int floats, int count)
{
    int index = thread_index(), spacing = floats / Each;
    if (index >= count)
        return;
    position at(index, outputs, spacing);
    int first = int(reduce_first_row(rows, at.step)), end = int(reduce_first_row(rows, at.step + 1));
    in += at.record * int(rows.count) * floats + at.cell;
    out += (at.record * outputs + at.step) * floats + at.cell;
    Total totals[Each];
#pragma unroll
    for (int i = 0; i < Each; i++)
        totals[i] = in[first * floats + i * spacing];
#pragma unroll(8 / Each)
    for (int row = first + 1; row < end; row++) {
#pragma unroll
        for (int i = 0; i < Each; i++) {
            Total value = in[row * floats + i * spacing];
            totals[i] = REDUCE_COMBINE(op, totals[i], value);
        }
    }
#pragma unroll
    for (int i = 0; i < Each; i++)
        out[i * spacing] = format_same_nan(float(divisor == 1 ? totals[i] : totals[i] / divisor));
}

/* A thread owns one group of moments. */
__global__ void moments_kernel(const float *__restrict__ in, float *out, reduce_rows rows, int outputs,
                               int floats, int count)
{
    int index = thread_index();
    if (index >= count)
        return;
    position at(index, outputs, floats / MOMENTS);
    int first = int(reduce_first_row(rows, at.step)), end = int(reduce_first_row(rows, at.step + 1));
    moments_combine(in + (at.record * int(rows.count) + first) * floats + at.cell * MOMENTS, end - first,
                    floats, out + index * MOMENTS);
}

template <class Total, int Each = 4>
bool reduce_launch(const cuda_call *fused, Total divisor)
{
    const stage_call &call = fused->call;
    int outputs = int(range_count(call.out_range)), floats = int(item_floats(call.stage->in));
    int count = int(call.records) * outputs * floats / Each;
    if (Each == MOMENTS && reduce_of(call.stage)->op == REDUCE_MOMENTS) {
        launch<moments_kernel>(one_thread_each(count), fused->lane->stream,
                               static_cast<const float *>(call.in), static_cast<float *>(call.out),
                               reduce_rows_of(&call), outputs, floats, count);
        return true;
    }
    if (Each > 1 && (floats % Each || floats < BLOCK_THREADS || count * Each < MANY_FLOATS))
        return reduce_launch<Total, 1>(fused, divisor);
    launch<reduce_kernel<Total, Each>>(one_thread_each(count), fused->lane->stream,
                                       static_cast<const float *>(call.in), static_cast<float *>(call.out),
                                       reduce_rows_of(&call), reduce_of(call.stage)->op, divisor, outputs,
                                       floats, count);
    return true;
}

bool partial_launch(const cuda_call *fused)
{
    return reduce_launch(fused, 1.0F);
}

bool total_launch(const cuda_call *fused)
{
    return reduce_launch(fused, reduce_divisor(&fused->call));
}

} // namespace

const cuda_stage partial_cuda = {partial_launch, nullptr};
const cuda_stage total_cuda = {total_launch, nullptr};
