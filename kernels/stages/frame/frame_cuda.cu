#include "kernels/cuda/ends.cuh"

extern "C" {
#include "kernels/stages/frame/frame.h"
}

namespace
{

/* A thread owns one output. */
__global__ void frame_kernel(cuda_source source, sink out, int64_t start, int64_t hop, int size, int frames,
                             int total)
{
    int index = thread_index();
    if (index >= total)
        return;
    place at(index / size, frames, source.cells);
    out.put(index, source_at(source, at.record, at.cell, start + at.step * hop + index % size));
}

bool frame_launch(const cuda_call *fused)
{
    const stage_call &call = fused->call;
    reach frames = call.stage->reach;
    int count = int(range_count(call.out_range)), total = int(call.records * count * call.stage->out.cells);
    launch<frame_kernel>(one_thread_each(total), fused->lane->stream, fused->source, sink(*fused),
                         frame_start(frames, call.out_range.first) - fused->source.first, frames.step,
                         int(frame_size(frames)), count, total);
    return true;
}

} // namespace

const cuda_stage frame_cuda = {frame_launch, nullptr};
