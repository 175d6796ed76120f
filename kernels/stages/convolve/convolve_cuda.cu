#include "kernels/cuda/library_fft.cuh"
#include "kernels/cuda/shared_fft.cuh"

extern "C" {
#include "kernels/stages/convolve/convolve.h"
}

namespace
{

/* A line is one block of one cell of one record. */
struct block_lines {
    cuda_source source;
    sink out;
    const float2 *response;
    int blocks, grid, count;
    int start;        /* of the first block's input, in the source */
    int first_output; /* that its point 0 would be, in the call's output */
    int overlap, outputs;

    __device__ float2 read(int line, int point) const
    {
        place at(line, blocks, source.cells);
        return source_at(source, at.record, at.cell, start + at.step * grid + point);
    }

    /* The index in the output, or -1 for a point that wrapped around or is not wanted. */
    __device__ int destination(place at, int point) const
    {
        int m = first_output + at.step * grid + point;
        return point >= overlap && unsigned(m) < unsigned(outputs)
                   ? (at.record * outputs + m) * source.cells + at.cell
                   : -1;
    }

    __device__ void write(int line, int point, float2 value) const
    {
        if (int index = destination(place(line, blocks, source.cells), point); index >= 0)
            out.put(index, value);
    }
};

__device__ float2 swapped(float2 value)
{
    return {value.y, value.x};
}

/* The whole of overlap-save, with one read and one write of memory. Swapping the parts before and after a
 * forward transform makes it an inverse one. The two share their twiddles, which takes about 96 registers:
 * with fewer they spill, and it runs at 60% of the speed. */
template <int Log2>
__global__ void __launch_bounds__(shared_fft<Log2>::BLOCK, Log2 < 14 ? 640 / shared_fft<Log2>::BLOCK : 1)
    convolve_kernel(const __grid_constant__ block_lines lines)
{
    using Fft = shared_fft<Log2>;
    Fft fft;
    int line = Fft::line_number();
    place at(min(line, lines.count - 1), lines.blocks, lines.source.cells);
    int start = lines.start + at.step * lines.grid;
    float2 v[POINTS];
    if (start >= 0 && start + Fft::SIZE <= lines.source.count) {
        with_run(lines.source, at.record, at.cell, start + fft.t, [&](auto read, int stride) {
#pragma unroll
            for (int r = 0; r < POINTS; r++)
                v[r] = read[r * Fft::THREADS * stride];
        });
    } else {
#pragma unroll 1
        for (int r = 0; r < POINTS; r++)
            fft.own(r) = source_at(lines.source, at.record, at.cell, start + fft.t + r * Fft::THREADS);
#pragma unroll
        for (int r = 0; r < POINTS; r++)
            v[r] = fft.own(r);
    }

    fft.forward(v);
    lines.out.watch(v[0]);
#pragma unroll
    for (int r = 0; r < POINTS; r++)
        v[r] = swapped(v[r] * __ldg(lines.response + fft.t + r * Fft::THREADS));
    fft.forward(v);

    if (line >= lines.count)
        return;
    lines.out.with_writer([&](auto write) {
#pragma unroll
        for (int r = 0; r < POINTS; r++)
            if (int index = lines.destination(at, fft.t + r * Fft::THREADS); index >= 0)
                write(index, swapped(v[r]));
    });
}

__global__ void multiply_kernel(float2 *batch, const float2 *response, int size, int points)
{
    if (int i = thread_index(); i < points)
        batch[i] = batch[i] * response[i & (size - 1)];
}

bool convolve_launch(const cuda_call *fused)
{
    const stage_call &call = fused->call;
    const convolve *filter = convolve_of(call.stage);
    cuda_lane *lane = fused->lane;
    range blocks = convolve_blocks(&call);
    int64_t first = blocks.first * call.stage->reach.grid;
    block_lines lines = {fused->source,
                         sink(*fused),
                         reinterpret_cast<const float2 *>(call.tables + filter->response),
                         int(range_count(blocks)),
                         int(call.stage->reach.grid),
                         int(call.records * range_count(blocks) * call.stage->in.cells),
                         int(first + call.stage->reach.first - fused->source.first),
                         int(first - filter->overlap - call.out_range.first),
                         filter->overlap,
                         int(range_count(call.out_range))};
    if (shared_fft_fits(call.stage->fft_size)) {
        with_shared_fft<CONVOLVE_LEAST_LOG2>(call.stage->fft_size, [&](auto log2) {
            constexpr int LOG2 = decltype(log2)::value;
            launch<convolve_kernel<LOG2>>(shared_fft<LOG2>::shape(lines.count), lane->stream, lines);
        });
        return true;
    }
    return library_fft(*fused, lines, lines.count, [&](const cuda_fft *fft, int points) {
        if (!cuda_fft_run(lane, fft, false))
            return false;
        launch<multiply_kernel>(one_thread_each(points), lane->stream, lane->fft_batch, lines.response,
                                fft->size, points);
        return cuda_fft_run(lane, fft, true);
    });
}

unsigned convolve_traits(const stage *filter)
{
    return TAKES_PACKED | TAKES_FINISH | (shared_fft_fits(filter->fft_size) ? 0 : NEEDS_CUFFT);
}

} // namespace

const cuda_stage convolve_cuda = {convolve_launch, convolve_traits};
