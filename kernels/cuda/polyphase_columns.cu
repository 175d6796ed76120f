/* up = down = 1, for items of many cells. Neighbouring threads own neighbouring cells, so memory is read and
 * written in order with no staging. A thread owns eight consecutive outputs, and slides a window of inputs
 * through its registers, so eight inputs and eight taps feed 64 multiply-adds. */
#include "kernels/cuda/polyphase.cuh"

namespace
{

constexpr int OUTPUTS = 8;
constexpr int LEAST_CELLS = 8;

struct columns {
    polyphase filter;
    cuda_source source;
    tuning tuned;
    sink out;
    const float *real_rows, *imaginary_rows;
    int start; /* of the first output's input, in the source */
    int outputs, groups, total;
};

/* The first `count` of eight items from `first`, unpacked and shifted. */
__device__ void load_items(const columns &job, position at, int first, int count, float2 *to)
{
    with_reader(job.source, at.record, job.tuned.source_cell(at.cell), [&](auto read) {
#pragma unroll
        for (int i = 0; i < OUTPUTS; i++)
            to[i] = i < count && unsigned(first + i) < unsigned(job.source.count)
                        ? read[(first + i) * job.source.cells]
                        : float2{0, 0};
    });
    if (shifter tuner = job.tuned.shifter_of(job.source, at.cell); tuner.shifts) {
#pragma unroll
        for (int i = 0; i < OUTPUTS; i++)
            if (i < count)
                to[i] = shifted(to[i], tuner.step, job.source.first + first + i);
    }
}

template <class Tap>
__device__ Tap load_tap(const columns &job, int index)
{
    if constexpr (sizeof(Tap) == sizeof(float))
        return __ldg(job.real_rows + index);
    else
        return {__ldg(job.real_rows + index), __ldg(job.imaginary_rows + index)};
}

template <class Tap>
__global__ void __launch_bounds__(BLOCK_THREADS, 3) columns_kernel(const __grid_constant__ columns job)
{
    if (thread_index() >= job.total)
        return;
    position at(thread_index(), job.groups, job.tuned.cells);
    int first = at.step * OUTPUTS, next = job.start + first, tap = polyphase_first_tap(job.filter, at.cell);
    float2 window[2 * OUTPUTS], sums[OUTPUTS] = {};
    load_items(job, at, next, OUTPUTS, window);
    for (int left = job.filter.taps; left > 0; left -= OUTPUTS) {
        load_items(job, at, next += OUTPUTS, left - 1, window + OUTPUTS);
#pragma unroll
        for (int k = 0; k < OUTPUTS; k++) {
            if (k >= left)
                break;
            Tap weight = load_tap<Tap>(job, tap++);
#pragma unroll
            for (int i = 0; i < OUTPUTS; i++)
                sums[i] = multiply_add(weight, window[k + i], sums[i]);
        }
#pragma unroll
        for (int i = 0; i < OUTPUTS; i++)
            window[i] = window[OUTPUTS + i];
    }

    int origin = (at.record * job.outputs + first) * job.tuned.cells + at.cell;
    job.out.with_writer([&](auto write) {
#pragma unroll
        for (int i = 0; i < OUTPUTS; i++) {
            if (first + i >= job.outputs)
                break;
            job.out.watch(sums[i]);
            write(origin + i * job.tuned.cells, sums[i]);
        }
    });
}

} // namespace

bool columns_fits(const stage *filter)
{
    return filter->reach.per == 1 && filter->reach.step == 1 && filter->out.cells >= LEAST_CELLS;
}

void columns_launch(const cuda_call &fused)
{
    const stage_call &call = fused.call;
    const polyphase *filter = polyphase_of(call.stage);
    int outputs = int(range_count(call.out_range)), groups = int(divide_up(outputs, OUTPUTS));
    columns job = {*filter,
                   fused.source,
                   tuning(fused),
                   sink(fused),
                   reinterpret_cast<const float *>(call.tables + filter->real_rows),
                   reinterpret_cast<const float *>(call.tables + filter->imaginary_rows),
                   int(reach_input(&call.stage->reach, call.out_range).first - fused.source.first),
                   outputs,
                   groups,
                   int(call.records * groups * call.stage->out.cells)};
    if (filter->complex_taps)
        launch<columns_kernel<float2>>(one_thread_each(job.total), fused.lane->stream, job);
    else
        launch<columns_kernel<float>>(one_thread_each(job.total), fused.lane->stream, job);
}
