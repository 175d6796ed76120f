#include "kernels/cuda/library_fft.cuh"
#include "kernels/cuda/shared_fft.cuh"

extern "C" {
#include "kernels/stages/reduce/reduce.h"
#include "kernels/stages/spectrum/spectrum.h"
}

namespace
{

/* A line is one output item of one cell of one record: a frame, or a partial sum of several. */
struct frame_lines {
    spectrum shape;
    cuda_source source;
    sink out;
    const float *weights;
    int64_t start, hop; /* of frames, in the source */
    int steps, count;
    reduce_rows rows;
    reduce_op op;

    /* Point `point` of the frame at `from`, weighted and wrapped. */
    __device__ float2 wrapped(place at, int64_t from, int point) const
    {
        float2 sum = {0, 0};
        for (int t = point; t < shape.length; t += shape.bins.size) {
            float2 x = source_at(source, at.record, at.cell, from + t);
            sum = shape.complex_weights ? multiply_add(reinterpret_cast<const float2 *>(weights)[t], x, sum)
                                        : multiply_add(shape.weighted ? weights[t] : 1, x, sum);
        }
        return sum;
    }

    __device__ float2 read(int line, int point) const
    {
        place at(line, steps, source.cells);
        int64_t from = start + at.step * hop;
        return wrapped(at, from,
                       shape.anchored ? int(modulo(point - source.first - from, shape.bins.size)) : point);
    }

    __device__ void write(int line, int bin, float2 value) const
    {
        if (int index = bins_index_of(shape.bins, bin); index < shape.bins.count)
            out.put(line * shape.bins.count + index,
                    bins_is_edge(shape.bins, bin) ? shape.edge_gain * value : value);
    }
};

/* wrapped() for a thread's sixteen points, unrolled, where the frame lies wholly in the source. */
template <class Fft>
__device__ void load_inside(const frame_lines &lines, place at, int from, int t, float2 *v)
{
#pragma unroll
    for (int r = 0; r < POINTS; r++)
        v[r] = {0, 0};
    with_run(lines.source, at.record, at.cell, from + t, [&](auto read, int stride) {
        if (!lines.shape.weighted) {
#pragma unroll
            for (int r = 0; r < POINTS; r++)
                v[r] = read[r * Fft::THREADS * stride] + v[r];
            return;
        }
        const float *weights = lines.weights + t;
        int left = lines.shape.length;
#pragma unroll 2
        for (; left >= Fft::SIZE; left -= Fft::SIZE, weights += Fft::SIZE, read = read + Fft::SIZE * stride) {
#pragma unroll
            for (int r = 0; r < POINTS; r++)
                v[r] = multiply_add(__ldg(weights + r * Fft::THREADS), read[r * Fft::THREADS * stride], v[r]);
        }
#pragma unroll
        for (int r = 0; r < POINTS; r++) {
            if (t + r * Fft::THREADS >= left)
                break;
            v[r] = multiply_add(__ldg(weights + r * Fft::THREADS), read[r * Fft::THREADS * stride], v[r]);
        }
    });
}

/* Leaves the finished spectrum of one frame in `v`. */
template <class Fft>
__device__ void transform_frame(const frame_lines &lines, const Fft &fft, place at, int frame, float2 *v)
{
    int64_t from = lines.start + frame * lines.hop;
    if (from >= 0 && from + lines.shape.length <= lines.source.count && !lines.shape.complex_weights) {
        load_inside<Fft>(lines, at, int(from), fft.t, v);
    } else {
#pragma unroll 1
        for (int r = 0; r < POINTS; r++)
            fft.own(r) = lines.wrapped(at, from, fft.t + r * Fft::THREADS);
#pragma unroll
        for (int r = 0; r < POINTS; r++)
            v[r] = fft.own(r);
    }
    fft.forward(v);
    lines.out.watch(v[0]);

    /* Anchoring is a phase slope here, which keeps the loads' addresses constant. */
    if (uint32_t slope = uint32_t(-(lines.source.first + from)) * (0x80000000U / Fft::SIZE * 2);
        lines.shape.anchored && slope) {
#pragma unroll
        for (int r = 0; r < POINTS; r++)
            v[r] = v[r] * rotor(slope * (fft.t + r * Fft::THREADS));
    }
    if (fft.t == 0) {
        v[0] = lines.shape.edge_gain * v[0];
        v[POINTS / 2] = lines.shape.edge_gain * v[POINTS / 2];
    }
}

template <class Fft, class Write>
__device__ void for_each_bin(const frame_lines &lines, int line, int t, Write write)
{
    bins order = lines.shape.bins;
#pragma unroll
    for (int r = 0; r < POINTS; r++)
        if (int index = (t + r * Fft::THREADS - order.rotation) & (Fft::SIZE - 1);
            index < order.count && line < lines.count)
            write(line * order.count + index, r);
}

template <int Log2>
__global__ void __launch_bounds__(shared_fft<Log2>::BLOCK, 1024 / shared_fft<Log2>::BLOCK)
    spectrum_kernel(const __grid_constant__ frame_lines lines)
{
    using Fft = shared_fft<Log2>;
    Fft fft;
    int line = Fft::line_number();
    place at(min(line, lines.count - 1), lines.steps, lines.source.cells);
    float2 v[POINTS];
    transform_frame(lines, fft, at, at.step, v);
    lines.out.with_writer([&](auto write) {
        for_each_bin<Fft>(lines, line, fft.t, [&](int index, int r) { write(index, v[r]); });
    });
}

/* Starts the newest part of a frame on its way into the cache. Few warps fit beside this kernel's registers,
 * too few to hide a trip to memory. */
template <class Fft>
__device__ void prefetch_frame(const frame_lines &lines, place at, int frame, int t)
{
    int64_t item = lines.start + frame * lines.hop + lines.shape.length - 1 - t * POINTS;
    if (item < 0 || item >= lines.source.count)
        return;
    int cell = (at.record * lines.source.count + int(item)) * lines.source.cells + at.cell;
    asm volatile("prefetch.global.L1 [%0];" ::"l"(static_cast<const char *>(lines.source.data) +
                                                  cell * format_sample_bytes(lines.source.format)));
}

/* Spectrum, power and the first partial stage in one: a line's threads keep their sums in registers while
 * they work through its frames, so only one spectrum in sixteen is ever written. */
template <int Log2>
__global__ void __launch_bounds__(shared_fft<Log2>::BLOCK, Log2 < 14 ? 512 / shared_fft<Log2>::BLOCK : 1)
    summed_power_kernel(const __grid_constant__ frame_lines lines, int most_frames)
{
    using Fft = shared_fft<Log2>;
    Fft fft;
    int line = Fft::line_number();
    place at(min(line, lines.count - 1), lines.steps, lines.source.cells);
    int first = int(reduce_first_row(lines.rows, at.step)),
        end = int(reduce_first_row(lines.rows, at.step + 1));
    float totals[POINTS];
#pragma unroll
    for (int r = 0; r < POINTS; r++)
        totals[r] = lines.op == REDUCE_MIN ? INFINITY : 0;

    /* Lines that share a block must meet at its barriers, so all go round as often as the longest. */
    for (int frame = first; frame < (Fft::LINES == 1 ? end : first + most_frames); frame++) {
        float2 v[POINTS];
        float powers[POINTS], least = INFINITY;
        prefetch_frame<Fft>(lines, at, frame + 1, fft.t);
        transform_frame(lines, fft, at, min(frame, end - 1), v);
        if (frame >= end)
            continue;
#pragma unroll
        for (int r = 0; r < POINTS; r++)
            least = fminf(least, powers[r] = power(v[r]));
        if (map_underflows(least, 1, 1)) {
#pragma unroll
            for (int r = 0; r < POINTS; r++)
                checked_power(v[r], lines.out.counts);
        }
        if (lines.op == REDUCE_MAX || lines.op == REDUCE_MIN) {
#pragma unroll
            for (int r = 0; r < POINTS; r++)
                totals[r] = REDUCE_COMBINE(lines.op, totals[r], powers[r]);
        } else {
#pragma unroll
            for (int r = 0; r < POINTS; r++)
                totals[r] += powers[r];
        }
    }
    for_each_bin<Fft>(lines, line, fft.t,
                      [&](int index, int r) { static_cast<float *>(lines.out.data)[index] = totals[r]; });
}

bool spectrum_launch(const cuda_call *fused)
{
    const stage_call &call = fused->call, *partial = fused->partial;
    const spectrum *shape = spectrum_of(call.stage);
    int steps = int(range_count(partial ? partial->out_range : call.out_range));
    frame_lines lines = {*shape,
                         fused->source,
                         sink(*fused),
                         reinterpret_cast<const float *>(call.tables + shape->weights),
                         frame_start(call.stage->reach, call.out_range.first) - fused->source.first,
                         call.stage->reach.step,
                         steps,
                         int(call.records * steps * call.stage->in.cells),
                         partial ? reduce_rows_of(partial) : reduce_rows{},
                         partial ? reduce_of(partial->stage)->op : REDUCE_SUM};
    if (!shared_fft_fits(shape->bins.size))
        return library_fft(*fused, lines, lines.count,
                           [&](const cuda_fft *fft, int) { return cuda_fft_run(fused->lane, fft, false); });

    with_shared_fft<LEAST_SHARED_LOG2>(shape->bins.size, [&](auto log2) {
        constexpr int LOG2 = decltype(log2)::value;
        launch_shape grid = shared_fft<LOG2>::shape(lines.count);
        if (partial)
            launch<summed_power_kernel<LOG2>>(grid, fused->lane->stream, lines,
                                              int(divide_up(lines.rows.step, lines.rows.per)));
        else
            launch<spectrum_kernel<LOG2>>(grid, fused->lane->stream, lines);
    });
    return true;
}

unsigned spectrum_traits(const stage *frames)
{
    return TAKES_PACKED | TAKES_FINISH | (shared_fft_fits(frames->fft_size) ? TAKES_PARTIAL : NEEDS_CUFFT);
}

} // namespace

const cuda_stage spectrum_cuda = {spectrum_launch, spectrum_traits};
