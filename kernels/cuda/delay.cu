#include "kernels/cuda/ends.cuh"

extern "C" {
#include "kernels/stages/delay.h"
}

namespace
{

/* A thread owns one output. `start` is where the call's first output would be in the source, undelayed. */
__global__ void delay_kernel(cuda_source source, sink out, routing routes, const int64_t *delays,
                             int64_t start, int outputs, int total)
{
    int index = thread_index();
    if (index >= total)
        return;
    position at(index, outputs, source.cells * routes.fan_out);
    out.put(index, source_at(source, at.record, routing_source(routes, at.cell),
                             start + at.step - __ldg(delays + routing_row(routes, at.cell))));
}

bool delay_launch(const cuda_call *fused)
{
    const stage_call &call = fused->call;
    int outputs = int(range_count(call.out_range)),
        total = int(call.records * outputs * call.stage->out.cells);
    launch<delay_kernel>(one_thread_each(total), fused->lane->stream, fused->source, sink(*fused),
                         delay_of(call.stage)->routing, delay_table(&call),
                         call.out_range.first - fused->source.first, outputs, total);
    return true;
}

/* It does not read all that it reaches, so it could not watch the plan's input for NaN. */
unsigned delay_traits(const stage *)
{
    return TAKES_FINISH;
}

} // namespace

const cuda_stage delay_cuda = {delay_launch, delay_traits};
