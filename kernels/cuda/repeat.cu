#include "kernels/cuda/ends.cuh"

namespace
{

/* A call has under 2^28 outputs, so however large the count, it reads as these 32-bit numbers say: the first
 * input serves `lead` outputs, and each later one `times`. */
struct repetition {
    int first, lead;
    divisor times;
    int inputs, outputs, floats;
};

/* A thread owns one float of the output. Memory limits it. */
__global__ void repeat_kernel(const float *__restrict__ in, float *out, repetition shape, int total)
{
    int index = thread_index();
    if (index >= total)
        return;
    position at(index, shape.outputs, shape.floats);
    int item = shape.first + (at.step < shape.lead ? 0 : 1 + shape.times.quotient(at.step - shape.lead));
    item = min(max(item, 0), shape.inputs - 1);
    out[index] = in[(at.record * shape.inputs + item) * shape.floats + at.cell];
}

bool repeat_launch(const cuda_call *fused)
{
    const stage_call &call = fused->call;
    int64_t times = call.stage->reach.per, outputs = range_count(call.out_range);
    repetition shape = {int(call.out_range.first / times - call.in_range.first),
                        int(min64(times - call.out_range.first % times, outputs)),
                        divisor(min64(times, outputs)),
                        int(range_count(call.in_range)),
                        int(outputs),
                        int(item_floats(call.stage->in))};
    int total = int(call.records) * shape.outputs * shape.floats;
    launch<repeat_kernel>(one_thread_each(total), fused->lane->stream, static_cast<const float *>(call.in),
                          static_cast<float *>(call.out), shape, total);
    return true;
}

} // namespace

const cuda_stage repeat_cuda = {repeat_launch, nullptr};
