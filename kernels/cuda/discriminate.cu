#include "kernels/cuda/ends.cuh"

extern "C" {
#include "kernels/stages/discriminate.h"
}

namespace
{

/* A thread owns one output. */
__global__ void discriminate_kernel(cuda_source source, float *out, float gain, int skipped, int items,
                                    int total)
{
    int index = thread_index();
    if (index >= total)
        return;
    position at(index, items, source.cells);
    float2 now = source_at(source, at.record, at.cell, skipped + at.step);
    float2 before = source_at(source, at.record, at.cell, skipped + at.step - 1);
    out[index] = gain * discriminate_angle(now.x, now.y, before.x, before.y);
}

bool discriminate_launch(const cuda_call *fused)
{
    const stage_call &call = fused->call;
    int items = int(range_count(call.out_range)), total = int(call.records) * items * fused->source.cells;
    launch<discriminate_kernel>(one_thread_each(total), fused->lane->stream, fused->source,
                                static_cast<float *>(call.out), discriminate_of(call.stage)->gain,
                                int(call.out_range.first - fused->source.first), items, total);
    return true;
}

} // namespace

const cuda_stage discriminate_cuda = {discriminate_launch, nullptr};
