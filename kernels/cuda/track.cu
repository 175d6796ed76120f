#include "kernels/cuda/ends.cuh"

extern "C" {
#include "kernels/stages/track.h"
}

namespace
{

/* A thread owns one output. */
__global__ void track_kernel(cuda_source source, sink out, const track_leg *legs, int leg_count, int total)
{
    int index = thread_index();
    if (index >= total)
        return;
    position at(index, source.count, source.cells);
    int64_t n = source.first + at.step;
    float2 rotation;
    sincospif(2 * track_phase(legs + track_find_leg(legs, leg_count, n), n), &rotation.y, &rotation.x);
    out.put(index, source_at(source, at.record, at.cell, at.step) * rotation);
}

bool track_launch(const cuda_call *fused)
{
    const stage_call &call = fused->call;
    int total = int(call.records * range_count(call.out_range) * call.stage->out.cells);
    launch<track_kernel>(one_thread_each(total), fused->lane->stream, fused->source, sink(*fused),
                         track_legs(&call), track_of(call.stage)->legs, total);
    return true;
}

} // namespace

const cuda_stage track_cuda = {track_launch, nullptr};
