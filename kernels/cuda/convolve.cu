/* Overlap-save in shared memory, for the blocks that fit there. */
#include "kernels/cuda/convolve.cuh"
#include "kernels/cuda/frame.cuh"
#include "kernels/cuda/shared_fft.cuh"

namespace
{

constexpr int MANY_CELLS = 8;           /* from which a transpose costs less than a line's strided access */
constexpr int SPECTRA_POINTS = 1 << 22; /* at a time, which stay in the L2 cache */
constexpr int ALWAYS_FITS_LOG2 = 12;    /* whole, in the 64 KB of the smallest cards */

/* Whole, or else by parts. */
bool block_fits(int64_t size)
{
    return shared_fft_fits(size, sizeof(float));
}

template <class Fft>
__device__ void transform_block(const block_lines &lines, const Fft &fft, position at, float2 *v)
{
    int start = lines.start + at.step * lines.grid;
    at = lines.source_of(at);
    if (start >= 0 && start + Fft::SIZE <= lines.source.count) {
        with_run(lines.source, at.record, at.cell, start + fft.t, [&](auto read, int stride) {
#pragma unroll
            for (int r = 0; r < POINTS; r++)
                v[r] = read[r * Fft::THREADS * stride];
        });
    } else {
        Fft::for_each_part([&](auto part) {
#pragma unroll 1
            for (int r = 0; r < POINTS; r++) {
                float2 value = source_at(lines.source, at.record, at.cell, start + fft.t + r * Fft::THREADS);
                fft.own(r) = part(value);
            }
#pragma unroll
            for (int r = 0; r < POINTS; r++)
                part(v[r]) = fft.own(r);
        });
    }
    fft.forward(v);
    lines.out.watch(v[0]);
}

__device__ float2 swapped(float2 value)
{
    return {value.y, value.x};
}

/* The powers change hands through the shared memory that the transform is done with. */
template <class Fft>
__device__ void sum_block(const block_lines &lines, const Fft &fft, int line, bool is_wanted, const float2 *v)
{
    float *powers = reinterpret_cast<float *>(fft.line);
    Fft::synchronize();
#pragma unroll
    for (int r = 0; r < POINTS; r++)
        if (int point = fft.t + r * Fft::THREADS; point >= lines.overlap)
            powers[point] = lines.power_of(swapped(v[r]));
    Fft::synchronize();
    for (int j = fft.t; is_wanted && j < lines.sum.size; j += Fft::THREADS)
        lines.write_sum(line, j, [&](int point) { return powers[point]; });
}

/* From a block's spectrum to its output. Swapping the parts before and after a forward transform makes it an
 * inverse one. */
template <class Fft>
__device__ void filter_block(const block_lines &lines, const Fft &fft, position at, bool is_wanted, float2 *v)
{
    const float2 *response = lines.response(at) + fft.t;
#pragma unroll
    for (int r = 0; r < POINTS; r++)
        v[r] = swapped(v[r] * __ldg(response + r * Fft::THREADS));
    fft.forward(v);
    if (lines.sum.frames)
        return sum_block(lines, fft, (at.record * lines.blocks + at.step) * lines.cells + at.cell, is_wanted,
                         v);
    if (!is_wanted)
        return;
    span to = lines.span_of(at);
    int first = lines.origin(at) + fft.t;
    /* Short of registers, the compiler would work these out again for each point. */
    asm volatile("" : "+r"(first), "+r"(to.first), "+r"(to.count), "+r"(to.base), "+r"(to.jump));
    auto write_to = [&](auto destination) {
        lines.out.with_writer([&](auto write) {
#pragma unroll
            for (int r = 0; r < POINTS; r++)
                if (int item = first + r * Fft::THREADS; to.holds(item))
                    write(destination(item), swapped(v[r]));
        });
    };
    if (lines.cells == 1 || lines.frame.value == lines.outputs)
        write_to([&](int item) { return to.base + item; });
    else
        write_to([&](int item) { return to.index(item, lines.frame); });
}

/* Makes the compiler work out the twiddles' powers again. Kept from one transform for the next, they would
 * spill. */
template <class Fft>
__device__ void forget_twiddles(Fft &fft)
{
#pragma unroll
    for (int pass = 0; pass + 1 < Fft::PASSES; pass++)
        asm volatile(""
                     : "+f"(fft.first[pass].x), "+f"(fft.first[pass].y), "+f"(fft.fourth[pass].x),
                       "+f"(fft.fourth[pass].y));
}

/* The whole of overlap-save, with one read and one write of memory. It is fastest with 64 registers, when an
 * SM has the most lines to turn to while others wait at a barrier. */
template <class Fft>
__global__ void __launch_bounds__(Fft::BLOCK, 1024 / Fft::BLOCK)
    convolve_kernel(const __grid_constant__ block_lines lines)
{
    Fft fft;
    int line = Fft::line_number();
    position at = lines.position_of(min(line, lines.end - 1));
    float2 v[POINTS];
    transform_block(lines, fft, at, v);
    forget_twiddles(fft);
    filter_block(lines, fft, at, line < lines.end, v);
}

/* Where filters fan out, this kernel transforms each block once, and the next reads that for every filter. */
template <class Fft>
__global__ void __launch_bounds__(Fft::BLOCK, 1024 / Fft::BLOCK)
    spectra_kernel(const __grid_constant__ block_lines lines, float2 *spectra, int count)
{
    Fft fft;
    int number = min(Fft::line_number(), count - 1);
    float2 v[POINTS];
    transform_block(lines, fft, lines.position_of(lines.first + number * lines.routes.fan_out), v);
    if (Fft::line_number() >= count)
        return;
#pragma unroll
    for (int r = 0; r < POINTS; r++)
        spectra[number * Fft::SIZE + fft.t + r * Fft::THREADS] = v[r];
}

template <class Fft>
__global__ void __launch_bounds__(Fft::BLOCK, 1024 / Fft::BLOCK)
    fan_out_kernel(const __grid_constant__ block_lines lines, const float2 *spectra)
{
    int count = lines.end - lines.first, number = min(Fft::line_number(), count - 1);
    const float2 *spectrum =
        spectra + routing_source(lines.routes, number) * Fft::SIZE + threadIdx.x % Fft::THREADS;
    float2 v[POINTS];
#pragma unroll
    for (int r = 0; r < POINTS; r++)
        v[r] = __ldg(spectrum + r * Fft::THREADS);
    filter_block(lines, Fft(), lines.position_of(lines.first + number), Fft::line_number() < count, v);
}

template <class Fft>
void launch_lines(block_lines lines, float2 *spectra, cudaStream_t stream)
{
    if (!spectra)
        return launch<convolve_kernel<Fft>>(Fft::shape(lines.end), stream, lines);
    for (int total = lines.end; lines.first < total; lines.first = lines.end) {
        int count = int(min64((total - lines.first) / lines.routes.fan_out, SPECTRA_POINTS / Fft::SIZE));
        lines.end = lines.first + count * lines.routes.fan_out;
        launch<spectra_kernel<Fft>>(Fft::shape(count), stream, lines, spectra, count);
        launch<fan_out_kernel<Fft>>(Fft::shape(lines.end - lines.first), stream, lines, spectra);
    }
}

/* Swaps the items and the cells of each record. */
void transpose(const cuda_call &fused, const cuda_source &from, void *to)
{
    sink out(fused);
    out.data = to;
    out.finish = FINISH_NONE;
    out.is_complex = from.format.is_complex;
    frame_gather(from, out, {0, from.count, from.count, 1, fused.call.records}, fused.lane->stream);
}

/* Among many cells a line's items lie far apart, so it works on rows that are transposed before and after.
 * Each array that it takes only saves time: without it the bits are the same. */
void launch_shared(const cuda_call &fused, block_lines lines)
{
    scratch room(fused.lane);
    auto take_rows = [&](int cells, int items, format kind) {
        int64_t bytes = fused.call.records * cells * items * format_sample_bytes(kind);
        return cells >= MANY_CELLS && bytes > 0 ? room.take(bytes) : nullptr;
    };
    format in_format = format_native(lines.source.format.is_complex);
    format out_format = format_native(lines.out.is_complex && fused.finish == FINISH_NONE);
    int64_t points = min64(int64_t(lines.end / lines.routes.fan_out) * lines.size, SPECTRA_POINTS);
    void *out_rows = fused.frame_size == 1 && !lines.sum.frames
                         ? take_rows(lines.cells, lines.outputs, out_format)
                         : nullptr;
    void *spectra = lines.routes.fan_out > 1 ? room.take(points * int(sizeof(float2))) : nullptr;
    void *in_rows = take_rows(lines.in_cells, lines.source.count, in_format);

    if (in_rows) {
        transpose(fused, lines.source, in_rows);
        lines.source = {in_rows, lines.source.first, lines.source.count, 1, in_format};
    }
    if (out_rows) {
        lines.out.data = out_rows;
        lines.frame = divisor(lines.outputs);
    }
    with_shared_fft<CONVOLVE_LEAST_LOG2>(lines.size, [&](auto log2) {
        constexpr int LOG2 = decltype(log2)::value;
        auto launcher = shared_fft_fits(lines.size)
                            ? launch_lines<shared_fft<LOG2>>
                            : launch_lines<shared_fft<LOG2, 1, (LOG2 > ALWAYS_FITS_LOG2)>>;
        launcher(lines, static_cast<float2 *>(spectra), fused.lane->stream);
    });
    if (out_rows)
        transpose(fused, {out_rows, 0, lines.cells, lines.outputs, out_format}, fused.call.out);
}

bool convolve_launch(const cuda_call *fused)
{
    const stage_call &call = fused->call;
    const convolve *filter = convolve_of(call.stage);
    range blocks = convolve_blocks(&call);
    int64_t first = blocks.first * convolve_grid(call.stage),
            cells = call.stage->in.cells * filter->routing.fan_out;
    block_lines lines = {fused->source,
                         sink(*fused),
                         filter->routing,
                         reinterpret_cast<const float2 *>(call.tables + filter->responses),
                         int(call.stage->fft_size),
                         int(convolve_grid(call.stage)),
                         filter->overlap,
                         int(range_count(blocks)),
                         int(call.stage->in.cells),
                         int(cells),
                         0,
                         int(call.records * range_count(blocks) * cells),
                         int(first + call.stage->reach.first - fused->source.first),
                         int(blocks.first * call.stage->reach.grid - filter->overlap - call.out_range.first),
                         int(range_count(call.out_range)),
                         divisor(fused->frame_size),
                         filter->sum};
    if (block_fits(lines.size))
        launch_shared(*fused, lines);
    else if (convolve_mixed_fits(call.stage))
        convolve_mixed_launch(*fused, lines);
    else
        return convolve_library_launch(*fused, lines);
    return true;
}

unsigned convolve_traits(const stage *filter)
{
    if (!block_fits(filter->fft_size) && convolve_mixed_fits(filter))
        return TAKES_PACKED | (filter->out.format.is_complex ? TAKES_FINISH : 0);
    return TAKES_PACKED | (convolve_of(filter)->sum.frames ? 0 : TAKES_FINISH | TAKES_FRAME) |
           (block_fits(filter->fft_size) ? 0 : NEEDS_CUFFT);
}

} // namespace

const cuda_stage convolve_cuda = {convolve_launch, convolve_traits};
