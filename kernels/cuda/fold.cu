#include "kernels/cuda/ends.cuh"

extern "C" {
#include "kernels/stages/fold.h"
}

namespace
{

struct fold_job {
    fold_call call;
    fold_time bin_length, period;
    int64_t first_part;
    int parts, floats; /* of the call, and of an output's bin */
    int sample_floats;
    int total;
};

/* A thread owns one float of one bin of a part, and goes through the part's periods. Neighbours read
 * neighbouring floats. */
__global__ void fold_kernel(const __grid_constant__ fold_job job, const float *__restrict__ in, float *out)
{
    int index = thread_index();
    if (index >= job.total)
        return;
    const fold &shape = job.call.shape;
    position at(index, job.parts, shape.bins * job.floats);
    int bin = at.cell / job.floats, own = at.cell % job.floats;
    int64_t part = job.first_part + at.step, origin = job.call.in_range.first;
    int64_t first = fold_part_start(&job.call, part), end = fold_part_start(&job.call, part + 1);
    int128 period = int128(first) * shape.periods / shape.items;
    in += at.record * int(range_count(job.call.in_range)) * job.floats + own;

    double sum = 0;
    for (fold_time start = fold_bin_start(&shape, period * shape.bins + bin); start.whole < end;
         start = fold_add(&shape, start, job.period)) {
        int from = int(clamp64(fold_item_from(start), first, end) - origin);
        int to = int(clamp64(fold_item_from(fold_add(&shape, start, job.bin_length)), first, end) - origin);
        for (int item = from; item < to; item++)
            sum += shape.only_counts ? 1 : in[item * job.floats];
    }
    int within = own % job.sample_floats;
    out[index - at.cell + (own - within) * shape.bins + bin * job.sample_floats + within] = float(sum);
}

bool fold_launch(const cuda_call *fused)
{
    const stage_call &call = fused->call;
    fold_call folding = fold_call_of(&call);
    int parts = int(range_count(call.out_range)), floats = int(item_floats(call.stage->out));
    fold_job job = {folding,
                    fold_bin_start(&folding.shape, 1),
                    fold_bin_start(&folding.shape, folding.shape.bins),
                    call.out_range.first,
                    parts,
                    floats / folding.shape.bins,
                    format_parts(call.stage->out.format),
                    int(call.records) * parts * floats};
    launch<fold_kernel>(one_thread_each(job.total), fused->lane->stream, job,
                        static_cast<const float *>(call.in), static_cast<float *>(call.out));
    return true;
}

} // namespace

const cuda_stage fold_cuda = {fold_launch, nullptr};
