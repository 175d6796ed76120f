#include "kernels/cuda/ends.cuh"

extern "C" {
#include "kernels/stages/reduce/reduce.h"
}

namespace
{

/* A thread owns one float of one output, and walks its rows in order. */
template <class Total>
__global__ void reduce_kernel(const float *__restrict__ in, float *out, reduce_rows rows, reduce_op op,
                              Total divisor, int outputs, int floats, int count)
{
    int index = thread_index();
    if (index >= count)
        return;
    place at(index, outputs, floats);
    int first = int(reduce_first_row(rows, at.step)), end = int(reduce_first_row(rows, at.step + 1));
    in += at.record * int(rows.count) * floats + at.cell;
    Total total = in[first * floats];
#pragma unroll 8
    for (int row = first + 1; row < end; row++) {
        Total value = in[row * floats];
        total = REDUCE_COMBINE(op, total, value);
    }
    out[index] = float(divisor == 1 ? total : total / divisor);
}

template <class Total>
bool reduce_launch(const cuda_call *fused, Total divisor)
{
    const stage_call &call = fused->call;
    int outputs = int(range_count(call.out_range)), floats = int(item_floats(call.stage->in));
    int count = int(call.records) * outputs * floats;
    launch<reduce_kernel<Total>>(one_thread_each(count), fused->lane->stream,
                                 static_cast<const float *>(call.in), static_cast<float *>(call.out),
                                 reduce_rows_of(&call), reduce_of(call.stage)->op, divisor, outputs, floats,
                                 count);
    return true;
}

bool partial_launch(const cuda_call *fused)
{
    return reduce_launch(fused, 1.0F);
}

bool fold_launch(const cuda_call *fused)
{
    return reduce_launch(fused, reduce_divisor(&fused->call));
}

} // namespace

const cuda_stage partial_cuda = {partial_launch, nullptr};
const cuda_stage fold_cuda = {fold_launch, nullptr};
