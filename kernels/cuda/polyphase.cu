/* Chooses a polyphase kernel, and has the one that serves any shape. */
#include "kernels/cuda/polyphase.cuh"

namespace
{

constexpr int TERMS_AT_A_TIME = 256; /* summed apart, to keep the rounding of a long filter small */

struct dot_products {
    polyphase filter;
    const void *in;
    int64_t first; /* the index of its first item */
    int count, cells;
    tuning tuned;
    sink out;
    const float *real_rows, *imaginary_rows;
    int up, down;
    int64_t newest; /* of the first output, in the input */
    int row;
    int outputs, total;
};

/* `Team` threads own one output, and read their input through the cache. */
template <int Team, class Value>
__global__ void dot_kernel(const __grid_constant__ dot_products job)
{
    int index = int(blockIdx.x * (BLOCK_THREADS / Team) + threadIdx.x / Team),
        member = int(threadIdx.x % Team);
    if (index >= job.total)
        return;
    position at(index, job.outputs, job.tuned.cells);
    shifter tuner = job.tuned.shifter_of(cuda_source{}, at.cell);
    int64_t upsampled = job.row + int64_t(at.step) * job.down,
            whole = job.up == 1 ? upsampled : upsampled / job.up;
    int row = int(upsampled - whole * job.up), length = job.filter.row_length;
    int oldest = int(job.newest + whole) + 1 - length;
    int first = length - polyphase_taps_in_row(job.filter, job.up, row);
    int taps = polyphase_first_tap(job.filter, at.cell) + row * length;
    const Value *in = static_cast<const Value *>(job.in) + at.record * job.count * job.cells +
                      job.tuned.source_cell(at.cell);

    float2 total = {0, 0};
    for (int block = first + member; block < length; block += TERMS_AT_A_TIME * Team) {
        float2 sum = {0, 0};
#pragma unroll 4
        for (int k = block; k < min(length, block + TERMS_AT_A_TIME * Team); k += Team) {
            float2 x = widen(unsigned(oldest + k) < unsigned(job.count) ? __ldg(in + (oldest + k) * job.cells)
                                                                        : Value{});
            if (tuner.shifts)
                x = shifted(x, tuner.step, job.first + oldest + k);
            sum = multiply_add(__ldg(job.real_rows + taps + k), x, sum);
            if (job.filter.complex_taps)
                sum = multiply_add(__ldg(job.imaginary_rows + taps + k), float2{-x.y, x.x}, sum);
        }
        total = total + sum;
    }
    for (int distance = Team / 2; distance; distance /= 2)
        total = total + float2{__shfl_down_sync(WHOLE_WARP, total.x, distance),
                               __shfl_down_sync(WHOLE_WARP, total.y, distance)};
    if (member == 0)
        job.out.put(index, total);
}

template <class Value>
void launch_dots(const dot_products &job, cudaStream_t stream)
{
    /* With many cells, neighbouring threads already read neighbouring memory. */
    if (job.filter.row_length > 2 * WARP && job.cells < WARP / 2)
        launch<dot_kernel<WARP, Value>>(one_thread_each(int64_t(job.total) * WARP), stream, job);
    else
        launch<dot_kernel<1, Value>>(one_thread_each(job.total), stream, job);
}

void dot_launch(const cuda_call &fused)
{
    const stage_call &call = fused.call;
    const polyphase *filter = polyphase_of(call.stage);
    polyphase_start first = polyphase_start_of(&call.stage->reach, call.out_range.first);
    int outputs = int(range_count(call.out_range));
    dot_products job = {*filter,
                        call.in,
                        fused.source.first,
                        fused.source.count,
                        fused.source.cells,
                        tuning(fused),
                        sink(fused),
                        reinterpret_cast<const float *>(call.tables + filter->real_rows),
                        reinterpret_cast<const float *>(call.tables + filter->imaginary_rows),
                        int(call.stage->reach.per),
                        int(call.stage->reach.step),
                        first.newest - fused.source.first,
                        first.row,
                        outputs,
                        int(call.records * outputs * call.stage->out.cells)};
    if (call.stage->in.format.is_complex)
        launch_dots<float2>(job, fused.lane->stream);
    else
        launch_dots<float>(job, fused.lane->stream);
}

using launcher = void (*)(const cuda_call &);

/* The first that fits is the fastest. */
launcher choose_kernel(const stage *filter)
{
    if (columns_fits(filter))
        return columns_launch;
    if (decimator_fits(filter))
        return decimator_launch;
    if (resampler_fits(filter))
        return resampler_launch;
    return phases_fits(filter) ? phases_launch : dot_launch;
}

bool polyphase_launch(const cuda_call *fused)
{
    choose_kernel(fused->call.stage)(*fused);
    return true;
}

unsigned polyphase_traits(const stage *filter)
{
    if (choose_kernel(filter) == dot_launch)
        return TAKES_FINISH;
    return TAKES_FINISH | TAKES_PACKED | (polyphase_of(filter)->receivers ? 0 : TAKES_SHIFT);
}

} // namespace

const cuda_stage polyphase_cuda = {polyphase_launch, polyphase_traits};
