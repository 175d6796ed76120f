/* up > 1. Outputs a multiple of `up` apart use the same taps. A block stages its input in shared memory; a
 * thread owns sixteen outputs a period apart, so each tap is loaded once for sixteen multiply-adds. Shared
 * memory's bandwidth limits it. */
#include "kernels/cuda/polyphase.cuh"

namespace
{

constexpr int OUTPUTS = 16;
constexpr int MOST_THREADS = 512, MOST_CHANNELS = 8, MOST_SHARED_BYTES = 64 * 1024, MOST_ROW_LENGTH = 512;

struct layout {
    int64_t period, advance; /* outputs, and the inputs that they move on by */
    int64_t span;            /* the inputs of a block */
    int value_bytes;

    explicit layout(const stage *filter)
        : value_bytes(polyphase_filters_complex(filter) ? sizeof(float2) : sizeof(float))
    {
        int64_t repeats = divide_up(BLOCK_THREADS, filter->reach.per);
        period = repeats * filter->reach.per;
        advance = repeats * filter->reach.step;
        span = OUTPUTS * advance + polyphase_of(filter)->row_length + 1;
    }
};

struct resampler {
    polyphase filter;
    cuda_source source;
    tuning tuned;
    sink out;
    const float *columns;
    int up, down, period, advance, span;
    int start, row, column; /* of the first output: its oldest input in the source, and its taps */
    int outputs, blocks;
};

template <class Value>
__global__ void __launch_bounds__(MOST_THREADS, 2) resampler_kernel(const __grid_constant__ resampler job)
{
    extern __shared__ float4 shared_tile[];
    Value *samples = reinterpret_cast<Value *>(shared_tile);
    position at(int(blockIdx.x), job.blocks, job.tuned.cells);
    int thread = int(threadIdx.x), threads = int(blockDim.x);
    source_stage(job.source, job.tuned.shifter_of(job.source, at.cell), at.record,
                 job.tuned.source_cell(at.cell), job.start + at.step * OUTPUTS * job.advance + thread,
                 threads, (job.span - thread + threads - 1) / threads, samples + thread, threads);
    __syncthreads();

    for (int i = thread; i < job.period; i += threads) {
        unsigned upsampled = job.row + i * job.down;
        const Value *x = samples + upsampled / job.up;
        const float *taps = job.columns + unsigned(job.column + i) % job.up;
        Value sums[OUTPUTS] = {};
        auto add_tap = [&](int k) {
            float tap = __ldg(taps + k * job.up);
#pragma unroll
            for (int r = 0; r < OUTPUTS; r++)
                sums[r] = multiply_add(tap, x[r * job.advance + k], sums[r]);
        };
        if (polyphase_taps_in_row(job.filter, job.up, int(upsampled % job.up)) == job.filter.row_length)
            add_tap(0);
#pragma unroll 10
        for (int k = 1; k < job.filter.row_length; k++)
            add_tap(k);

        job.out.with_writer([&](auto write) {
#pragma unroll
            for (int r = 0; r < OUTPUTS; r++) {
                if (int m = (at.step * OUTPUTS + r) * job.period + i; m < job.outputs) {
                    job.out.watch(widen(sums[r]));
                    write((at.record * job.outputs + m) * job.tuned.cells + at.cell, widen(sums[r]));
                }
            }
        });
    }
}

} // namespace

bool resampler_fits(const stage *filter)
{
    const polyphase *taps = polyphase_of(filter);
    layout shape(filter);
    return filter->reach.per > 1 && !taps->complex_taps && filter->in.cells <= MOST_CHANNELS &&
           taps->row_length <= MOST_ROW_LENGTH && shape.span * shape.value_bytes <= MOST_SHARED_BYTES &&
           shape.period <= 8 * MOST_THREADS;
}

void resampler_launch(const cuda_call &fused)
{
    const stage_call &call = fused.call;
    const polyphase *filter = polyphase_of(call.stage);
    layout shape(call.stage);
    polyphase_start first = polyphase_start_of(&call.stage->reach, call.out_range.first);
    int outputs = int(range_count(call.out_range)), up = int(call.stage->reach.per);
    resampler job = {*filter,
                     fused.source,
                     tuning(fused),
                     sink(fused),
                     reinterpret_cast<const float *>(call.tables + filter->columns),
                     up,
                     int(call.stage->reach.step),
                     int(shape.period),
                     int(shape.advance),
                     int(shape.span),
                     int(first.newest + 1 - filter->row_length - fused.source.first),
                     first.row,
                     int(call.out_range.first % up),
                     outputs,
                     int(divide_up(outputs, OUTPUTS * shape.period))};
    int threads = int(round_up(divide_up(shape.period, divide_up(shape.period, MOST_THREADS)), WARP));
    launch_shape grid = {call.records * job.blocks * job.tuned.cells, threads, job.span * shape.value_bytes};
    if (polyphase_filters_complex(call.stage))
        launch<resampler_kernel<float2>>(grid, fused.lane->stream, job);
    else
        launch<resampler_kernel<float>>(grid, fused.lane->stream, job);
}
