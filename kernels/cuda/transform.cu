#include "kernels/cuda/library_fft.cuh"
#include "kernels/cuda/mixed_fft.cuh"
#include "kernels/cuda/shared_fft.cuh"

extern "C" {
#include "kernels/stages/transform.h"
}

namespace
{

struct axis_lines {
    transform shape;
    const void *in;
    bool complex_in;
    const float *window;
    sink out;
    float scale;

    __device__ float2 read(int line, int point) const
    {
        int index = bins_index_of(shape.in, point);
        bool mirrored = index >= shape.in.count;
        int cell = transform_cell(shape, shape.in, line, mirrored ? shape.in.size - index : index);
        float2 value =
            complex_in ? static_cast<const float2 *>(in)[cell] : widen(static_cast<const float *>(in)[cell]);
        value.y = mirrored ? -value.y : value.y;
        return shape.windowed ? window[point] * value : value;
    }

    __device__ void write(int line, int bin, float2 value) const
    {
        if (int index = bins_index_of(shape.out, bin); index < shape.out.count)
            out.put(transform_cell(shape, shape.out, line, index), scale * value);
    }
};

/* Where the spectra lie in their source. */
struct spectrum_lines {
    cuda_source source;
    int origin, rotation, total;
    divisor in_record;
};

/* A real signal needs only half the size: with z[n] = x[2n] + j x[2n + 1], the bins X[k] and X[size/2 - k]
 * give Z[k]. The imaginary parts of the two outer bins do not count; it returns them. */
template <class Fft, class Read>
__device__ float2 read_one_sided(Read read, int t, float2 *v)
{
    constexpr float2 NEXT_TURN = {0.98078528040323045F, 0.19509032201612827F}; /* exp(2j pi / 32) */
    float2 unused = {}, turn;                                                  /* j exp(j pi k / SIZE) */
    sincospif(0.5F + float(t) / Fft::SIZE, &turn.y, &turn.x);
#pragma unroll
    for (int r = 0; r < POINTS; r++, turn = turn * NEXT_TURN) {
        float2 own = read[t + r * Fft::THREADS], partner = conjugate(read[Fft::SIZE - t - r * Fft::THREADS]);
        if (r == 0 && t == 0) {
            unused = {own.y, partner.y};
            own.y = partner.y = 0;
        }
        v[r] = conjugate(multiply_add(turn, own - partner, own + partner));
    }
    return unused;
}

/* The inverse of a whole spectrum along the last axis, as the conjugate of the conjugate's transform. */
template <int Log2, bool IsReal>
__global__ void __launch_bounds__(shared_fft<Log2>::BLOCK)
    inverse_kernel(const __grid_constant__ spectrum_lines lines, const sink to)
{
    using Fft = shared_fft<Log2>;
    Fft fft;
    float2 v[POINTS], unused = {};
    const cuda_source &source = lines.source;
    int line = Fft::line_number(), own = min(line, lines.total - 1), record = lines.in_record.quotient(own);
    int origin = record * source.count * source.cells + lines.origin +
                 (own - record * lines.in_record.value) * (Fft::SIZE + IsReal);
    format kind = source.format;
    kind.is_complex = true; /* as it is anyway, but the compiler then leaves out the other readers */
    with_reader(source.data, kind, origin, [&](auto read) {
        if constexpr (IsReal) {
            unused = read_one_sided<Fft>(read, fft.t, v);
        } else {
#pragma unroll
            for (int r = 0; r < POINTS; r++)
                v[r] = conjugate(read[(fft.t + r * Fft::THREADS - lines.rotation) & (Fft::SIZE - 1)]);
        }
    });
    fft.forward(v);
    if (line >= lines.total)
        return;
    to.watch(v[0] + unused);
    /* An array of real values may start at any float. */
    float *out = static_cast<float *>(to.data) + 2 * (line * Fft::SIZE + fft.t);
    bool is_aligned = !IsReal || reinterpret_cast<uintptr_t>(out) % sizeof(float2) == 0;
#pragma unroll
    for (int r = 0; r < POINTS; r++, out += 2 * Fft::THREADS) {
        float2 value = (IsReal ? 0.5F : 1.0F) / Fft::SIZE * conjugate(v[r]);
        if (is_aligned) {
            __stwb(reinterpret_cast<float2 *>(out),
                   value); /* a plain store would be merged with those below */
        } else {
            out[0] = value.x;
            out[1] = value.y;
        }
    }
}

/* A mixed FFT reads its points in order, and all of them. */
bool is_mixed(const stage *axis)
{
    bins in = transform_of(axis)->in;
    return mixed_fft_fits(in.size) && in.rotation == 0 && in.count == in.size;
}

bool is_shared(const stage *axis)
{
    const transform &shape = *transform_of(axis);
    return !is_mixed(axis) && shape.inverse && shape.inner == 1 && axis->in.format.is_complex &&
           shape.in.size % 2 == 0 &&
           shared_fft_fits(axis->out.format.is_complex ? shape.in.size : shape.in.size / 2);
}

template <bool IsReal>
void launch_shared(const cuda_call &fused)
{
    const stage_call &call = fused.call;
    bins in = transform_of(call.stage)->in;
    int total = transform_lines(&call);
    spectrum_lines lines = {fused.source, int(call.out_range.first - fused.source.first) * fused.source.cells,
                            in.rotation, total, divisor(total / call.records)};
    with_shared_fft<LEAST_SHARED_LOG2>(IsReal ? in.size / 2 : in.size, [&](auto log2) {
        launch<inverse_kernel<log2, IsReal>>(shared_fft<log2>::shape(total), fused.lane->stream, lines,
                                             sink(fused));
    });
}

/* What lies outside the axis counts as records, and what lies inside it as cells. The inverse is the
 * conjugate of the conjugate's transform. */
void launch_mixed(const cuda_call &fused)
{
    const stage_call &call = fused.call;
    const transform &shape = *transform_of(call.stage);
    fft_job job = {
        {transform_lines(&call) / shape.inner, shape.inner, 1},
        {call.in, call.stage->in.format, fft_layout::interleaved(shape.in.count, shape.inner, 0, 0)},
        {sink(fused), fft_layout::interleaved(shape.out.count, shape.inner, 0, 0), shape.out}};
    if (shape.windowed)
        job.in.window = reinterpret_cast<const float *>(call.tables + shape.window);
    if (shape.inverse) {
        job.in.conjugates = true;
        job.out.gains = {1 / float(shape.in.size), -1 / float(shape.in.size)};
    }
    mixed_fft(job, scratch(fused.lane), fused.lane->stream);
}

bool transform_launch(const cuda_call *fused)
{
    if (is_mixed(fused->call.stage)) {
        launch_mixed(*fused);
        return true;
    }
    const stage_call &call = fused->call;
    if (is_shared(call.stage)) {
        (call.stage->out.format.is_complex ? launch_shared<false> : launch_shared<true>)(*fused);
        return true;
    }
    transform shape = *transform_of(call.stage);
    axis_lines lines = {shape,
                        call.in,
                        call.stage->in.format.is_complex,
                        reinterpret_cast<const float *>(call.tables + shape.window),
                        sink(*fused),
                        shape.inverse ? 1.0F / float(shape.in.size) : 1};
    return library_fft(*fused, lines, transform_lines(&call), [&](const cuda_fft *fft, int) {
        return cuda_fft_run(fused->lane, fft, shape.inverse);
    });
}

unsigned transform_traits(const stage *axis)
{
    return is_shared(axis) ? TAKES_PACKED : TAKES_FINISH | (is_mixed(axis) ? 0 : NEEDS_CUFFT);
}

} // namespace

const cuda_stage transform_cuda = {transform_launch, transform_traits};
