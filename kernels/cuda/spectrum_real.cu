/* Spectra of real frames whose size is a power of two, by a shared FFT of half that size.
 *
 * With z[n] = x[2n] + j x[2n + 1], the bins Z[k] and Z[size/2 - k] give the same two bins of X. */
#include "kernels/cuda/spectrum_frames.cuh"
#include "kernels/cuda/summed_power.cuh"

namespace
{

constexpr int PAIRS = POINTS / 2;
constexpr int BINS = POINTS + 1; /* of a thread. Only thread 0 of a line has the last */

template <int Log2>
struct real_line {
    using Fft = shared_fft<Log2>;

    const frame_source &frames;
    Fft fft;
    float2 first_turn = exact_rotor(float(fft.t) / Fft::SIZE);

    /* Which bin is v[i], after transform(). */
    __device__ int bin_at(int i) const
    {
        int low = fft.t + i % PAIRS * Fft::THREADS;
        return i < PAIRS ? low : i < POINTS ? Fft::SIZE - low : Fft::SIZE / 2;
    }

    template <class Write>
    __device__ void for_each_bin(int line, Write write) const
    {
#pragma unroll
        for (int i = 0; i < BINS; i++)
            if (i < POINTS || fft.t == 0)
                write(line * (Fft::SIZE + 1) + bin_at(i), i);
    }

    __device__ void load(position at, int64_t from, float2 *v) const
    {
        if (!frames.can_unroll(from, 1)) {
#pragma unroll 1
            for (int r = 0, point = 2 * fft.t; r < POINTS; r++, point += 2 * Fft::THREADS)
                fft.own(r) = {frames.wrapped(at, from, point).x, frames.wrapped(at, from, point + 1).x};
#pragma unroll
            for (int r = 0; r < POINTS; r++)
                v[r] = fft.own(r);
            return;
        }
        cuda_source source = frames.source;
        source.format.is_complex = false;
        with_run(source, at.record, at.cell, int(from) + 2 * fft.t, [&](auto read, int stride) {
#pragma unroll
            for (int r = 0; r < POINTS; r++)
                v[r] = {read[2 * r * Fft::THREADS * stride].x, read[(2 * r * Fft::THREADS + 1) * stride].x};
        });
        if (!frames.shape.weighted)
            return;
#pragma unroll
        for (int r = 0; r < POINTS; r++) {
            float2 weights =
                __ldg(reinterpret_cast<const float2 *>(frames.weights) + fft.t + r * Fft::THREADS);
            v[r] = {fmaf(weights.x, v[r].x, 0), fmaf(weights.y, v[r].y, 0)};
        }
    }

    /* A thread keeps the lower half of its bins, and fetches their partners from the upper half. */
    __device__ void untangle(float2 *v) const
    {
        constexpr float2 NEXT_TURN = {0.98078528040323045F, -0.19509032201612827F}; /* exp(-2j pi / 32) */
        Fft::synchronize();
#pragma unroll
        for (int r = PAIRS; r < POINTS; r++)
            fft.own(r) = v[r];
        Fft::synchronize();
        v[POINTS] = conjugate(v[PAIRS]);
        float2 turn = {0.5F * first_turn.y, -0.5F * first_turn.x};
#pragma unroll
        for (int r = 0; r < PAIRS; r++, turn = turn * NEXT_TURN) {
            float2 partner =
                conjugate(r == 0 && fft.t == 0 ? v[0] : fft.line[Fft::padded(bin_at(PAIRS + r))]);
            float2 even = v[r] + partner, odd = turn * (v[r] - partner);
            v[r] = multiply_add(0.5F, even, odd);
            v[PAIRS + r] = {fmaf(0.5F, even.x, -odd.x), fmaf(-0.5F, even.y, odd.y)};
        }
        Fft::synchronize();
    }

    /* The whole block must call this. */
    __device__ void transform(position at, int frame, const sink &out, float2 *v) const
    {
        load(frames.locate(at), frames.start + frame * frames.hop, v);
        fft.forward(v);
        out.watch(v[0]);
        untangle(v);
        if (fft.t == 0) {
            v[0] = frames.shape.edge_gain * v[0];
            v[PAIRS] = frames.shape.edge_gain * v[PAIRS];
        }
    }
};

template <int Log2, int Block = shared_fft<Log2>::BLOCK>
__global__ void __launch_bounds__(Block, 1024 / Block)
    real_spectrum_kernel(const __grid_constant__ frame_source frames, sink out, int lines)
{
    real_line<Log2> us{frames};
    int line = us.fft.line_number();
    position at(min(line, lines - 1), frames.count, frames.cells);
    float2 v[BINS];
    us.transform(at, at.step, out, v);
    if (line < lines)
        out.with_writer(
            [&](auto write) { us.for_each_bin(line, [&](int index, int i) { write(index, v[i]); }); });
}

/* A line owns one of a signal's `steps` partial sums. All go round as often as the longest, to meet at the
 * barriers. */
template <int Log2, int Block = shared_fft<Log2>::BLOCK>
__global__ void __launch_bounds__(Block, Block < 768 ? 768 / Block : 1)
    real_summed_kernel(const __grid_constant__ frame_source frames, sink out, int steps, int lines,
                       reduce_rows rows, reduce_op op, int most_frames)
{
    real_line<Log2> us{frames};
    int line = us.fft.line_number();
    position at(min(line, lines - 1), steps, frames.cells);
    int first = int(reduce_first_row(rows, at.step)), end = int(reduce_first_row(rows, at.step + 1));
    float totals[BINS];
#pragma unroll
    for (int i = 0; i < BINS; i++)
        totals[i] = empty_total(op);
#pragma unroll 1
    for (int frame = first; frame < first + most_frames; frame++) {
        float2 v[BINS];
        us.transform(at, min(frame, end - 1), out, v);
        if (frame < end)
            add_powers<POINTS>(op, v, totals, out.counts);
        if (frame < end && us.fft.t == 0)
            add_powers<1>(op, v + POINTS, totals + POINTS, out.counts);
    }
    if (line < lines)
        us.for_each_bin(line, [&](int index, int i) { write_total(out, index, totals[i]); });
}

} // namespace

bool spectrum_real_fits(const stage *frames)
{
    return !frames->in.format.is_complex && !spectrum_of(frames)->anchored &&
           spectrum_of(frames)->length == frames->fft_size && frames->fft_size % 2 == 0 &&
           shared_fft_fits(frames->fft_size / 2);
}

void spectrum_real_launch(const cuda_call &fused, const frame_source &frames)
{
    const stage_call *partial = fused.partial;
    int steps = partial ? int(range_count(partial->out_range)) : frames.count;
    int lines = frames.records * steps * frames.cells;
    with_shared_fft<LEAST_SHARED_LOG2>(frames.shape.bins.size / 2, [&](auto log2) {
        constexpr int LOG2 = decltype(log2)::value;
        launch_shape grid = shared_fft<LOG2>::shape(lines);
        if (!partial)
            return launch<real_spectrum_kernel<LOG2>>(grid, fused.lane->stream, frames, sink(fused), lines);
        reduce_rows rows = reduce_rows_of(partial);
        launch<real_summed_kernel<LOG2>>(grid, fused.lane->stream, frames, sink(fused), steps, lines, rows,
                                         reduce_of(partial->stage)->op, int(divide_up(rows.step, rows.per)));
    });
}
