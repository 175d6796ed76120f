/* A thread takes one butterfly at a time, so a point passes through shared memory only between passes.
 * Instruction issue limits it, at about 25 for each point in each pass. */
#include "kernels/cuda/mixed_fft_kernel.cuh"

#include <type_traits>

#include "kernels/cuda/butterfly.cuh"
#include "kernels/cuda/summed_power.cuh"

namespace
{

#define RADIX_CASE(radix)                                                                                    \
    case radix:                                                                                              \
        return body(std::integral_constant<int, radix>{});

template <class Body>
__device__ __forceinline__ void with_radix(const fft_pass &pass, Body body)
{
    switch (pass.radix.value) {
        EVERY_RADIX(RADIX_CASE)
    }
}

/* v[r] *= first * step^r */
template <int Count>
__device__ void twiddle(float2 *v, float2 first, float2 step)
{
#pragma unroll
    for (int r = 0; r < Count; r++, first = first * step)
        v[r] = v[r] * first;
}

/* The first of a summed frame's inputs, counted from the job's. It may be before that. */
__device__ int first_summed(const fft_output &out, int frame)
{
    return int(reduce_first_row(out.rows, frame));
}

__device__ tile_line describe_line(const tile_job &tiles, int number)
{
    const fft_output &out = tiles.job.out;
    const fft_layout &from = tiles.job.in.layout, &to = out.layout;
    int transform = tiles.strands.quotient(number), strand = number - transform * tiles.strands.value;
    int step = tiles.cells.quotient(transform), cell = transform - step * tiles.cells.value;
    int record = tiles.frames.quotient(step), frame = tiles.first_frame + step - record * tiles.frames.value;
    int first = out.sums ? first_summed(out, frame) : frame,
        end = out.sums ? first_summed(out, frame + 1) : frame + 1;
    int out_item = to.start + frame * to.hop;

    tile_line line;
    line.signal = from.origin + record * from.record_stride + cell * from.cell_stride;
    line.item =
        from.start + max(first, 0) * from.hop + strand * (tiles.way == strand::ACROSS ? tiles.size : 1);
    line.strand = strand;
    line.frames = end - max(first, 0);
    line.resumes = first < 0;
    line.out = to.origin + record * to.record_stride + cell * to.cell_stride + out_item * to.item_stride +
               (tiles.way == strand::DOWN ? strand : 0);
    line.first_bin = max(out.first_bin, -out_item);
    bool is_cut = to.items - out_item < (out.is_hartley ? out.order.size : out.order.count);
    line.bin_count = max(0, (is_cut ? to.items - out_item : out.order.size) - line.first_bin);
    return line;
}

/* Splits the number of one of a tile's butterflies. */
struct butterfly_number {
    int line, within;

    __device__ butterfly_number(const tile_job &tiles, int number, const divisor &each, bool by_line)
    {
        const divisor &inner = by_line ? tiles.tile_lines : each;
        int outer = inner.quotient(number), rest = number - outer * inner.value;
        line = by_line ? rest : outer;
        within = by_line ? outer : rest;
    }
};

/* A butterfly of the last pass: where its points are in its line, and where its bins go. */
struct last_butterfly {
    int place, bin;
    int first_wanted, wanted, out;
    bool is_own_mirror; /* so only its bins up to half the size count */

    __device__ last_butterfly(const tile_job &tiles, const tile_line &line, int number)
        : first_wanted(line.first_bin), wanted(line.bin_count), out(line.out)
    {
        int digits = tiles.rows.quotient(number), row = number - digits * tiles.rows.value;
        int radix = tiles.passes[0].radix.value;
        bin = row + digits * radix;
        is_own_mirror = tiles.halves && (row == 0 || 2 * row == radix);
        if (tiles.way == strand::ACROSS) {
            bin = line.strand + bin * tiles.other_size;
            is_own_mirror = line.strand == 0 || 2 * line.strand == tiles.other_size;
        }
        /* Each middle pass has put a digit of the bin, from the lowest, into a digit of the place, from the
         * highest. */
        place = row * tiles.row_pitch;
#pragma unroll 1
        for (const fft_pass *pass = tiles.passes + 1; pass + 1 < tiles.passes + tiles.pass_count; pass++) {
            int higher = pass->radix.quotient(digits);
            place += (digits - higher * pass->radix.value) * pass->stride.value;
            digits = higher;
        }
    }
};

/* Steps through a butterfly's bins. A bin has one of two indices in the output: its own, less the order's
 * rotation; or that once it has wrapped around, or been mirrored. Whichever is right is the less, as unsigned
 * numbers. */
struct bin_cursor {
    unsigned own, other, wanted;
    int own_step, other_step, bin_step;
    unsigned wanted_count;
    int out;

    __device__ bin_cursor(const fft_output &output, const last_butterfly &at, int step)
        : wanted(at.bin - at.first_wanted), bin_step(step),
          wanted_count(at.is_own_mirror ? min(at.wanted, output.order.count) : at.wanted), out(at.out)
    {
        int stride = output.layout.item_stride, sign = output.order.count < output.order.size ? -1 : 1;
        own = (at.bin - output.order.rotation) * stride;
        other = output.order.size * stride + sign * own;
        own_step = step * stride;
        other_step = sign * own_step;
    }

    __device__ bool is_wanted() const
    {
        return wanted < wanted_count;
    }

    __device__ bool is_mirrored() const
    {
        return other_step < 0 && other < own;
    }

    __device__ int index() const
    {
        return out + int(min(own, other));
    }

    __device__ void advance()
    {
        own += own_step;
        other += other_step;
        wanted += bin_step;
    }
};

struct tile {
    const tile_job &tiles;
    tile_line *lines;
    float2 *points;
    float *totals; /* [bin of a butterfly][butterfly of the last pass] */

    /* Calls `body(number)` for this thread's butterflies, where a line has `each`. */
    template <class Body>
    __device__ __forceinline__ void for_each_butterfly(int each, Body body) const
    {
#pragma unroll 1
        for (int number = int(threadIdx.x); number < each * tiles.tile_lines.value; number += int(blockDim.x))
            body(number);
    }

    /* ---- The first pass ---- */

    /* `Count` items, `step` apart. */
    template <int Count, bool Halves>
    __device__ __forceinline__ void read_items(int signal, int item, int step, float2 *v) const
    {
        const fft_input &in = tiles.job.in;
        format kind = in.format;
        kind.is_complex &= !Halves;
        if (item >= 0 && item + (Count - 1) * step < in.layout.items)
            return with_reader(in.data, kind, signal + item * in.layout.item_stride, [&](auto read) {
#pragma unroll
                for (int r = 0; r < Count; r++, read = read + step * in.layout.item_stride)
                    v[r] = read[0];
            });
            /* The values move along, since registers have no index. */
#pragma unroll 1
        for (int k = 0; k < Count; k++, item += step) {
#pragma unroll
            for (int r = 1; r < Count; r++)
                v[r - 1] = v[r];
            v[Count - 1] = {0, 0};
            if (unsigned(item) < unsigned(in.layout.items))
                with_reader(in.data, kind, signal,
                            [&](auto read) { v[Count - 1] = read[item * in.layout.item_stride]; });
        }
    }

    template <int Radix, bool Halves>
    __device__ __forceinline__ void read_butterfly(const tile_line &line, int frame, int first,
                                                   float2 *v) const
    {
        const fft_input &in = tiles.job.in;
        int stride = tiles.passes[0].stride.value, spread = tiles.way == strand::DOWN ? tiles.other_size : 1;
        read_items<Radix, Halves>(line.signal, line.item + frame * in.layout.hop + first * spread,
                                  stride * spread, v);
        int point = line.strand + first * spread;
        if (in.window) {
            const float *weight = in.window + point;
#pragma unroll
            for (int r = 0; r < Radix; r++, weight += stride * spread)
                v[r] = __ldg(weight) * v[r];
        }
        if constexpr (Halves) {
#pragma unroll
            for (int r = 0; r < Radix; r++)
                v[r].y = 0;
            return;
        }
        if (in.factors) {
            const float2 *factor = in.factors + point;
#pragma unroll
            for (int r = 0; r < Radix; r++, factor += stride * spread)
                v[r] = v[r] * __ldg(factor);
        }
        if (in.conjugates) {
#pragma unroll
            for (int r = 0; r < Radix; r++)
                v[r] = conjugate(v[r]);
        }
        if (tiles.way == strand::ACROSS) {
            twiddle<Radix>(v, exact_rotor(float(line.strand * first) * tiles.half_turns),
                           exact_rotor(float(line.strand * stride) * tiles.half_turns));
        }
    }

    template <int Radix, bool Halves>
    __device__ __forceinline__ void first_pass(int frame) const
    {
        constexpr int ROWS = Halves ? Radix / 2 + 1 : Radix;
        const fft_pass &pass = tiles.passes[0];
        for_each_butterfly(pass.stride.value, [&](int number) {
            butterfly_number at(tiles, number, pass.stride, tiles.reads_by_line);
            if (frame >= lines[at.line].frames)
                return;
            float2 v[Radix] = {};
            read_butterfly<Radix, Halves>(lines[at.line], frame, at.within, v);
            butterfly<Radix, 1>(v);
            float2 step = exact_rotor(float(at.within) * pass.half_turns);
            twiddle<ROWS - 1>(v + 1, step, step);
            float2 *to = points + at.line * tiles.line_pitch + at.within;
#pragma unroll
            for (int row = 0; row < ROWS; row++)
                to[row * tiles.row_pitch] = v[row];
        });
    }

    /* ---- The middle passes ---- */

    /* Neighbouring threads take the same butterfly of neighbouring rows. */
    template <int Radix>
    __device__ __forceinline__ void middle_pass(const fft_pass &pass, int frame) const
    {
        int stride = pass.stride.value;
        for_each_butterfly(tiles.rows.value * (tiles.passes[0].stride.value / Radix), [&](int number) {
            int rest = tiles.rows.quotient(number), row = number - rest * tiles.rows.value;
            butterfly_number at(tiles, rest, pass.stride, true);
            if (frame >= lines[at.line].frames)
                return;
            int group = pass.stride.quotient(at.within), first = at.within - group * stride;
            float2 *place =
                points + at.line * tiles.line_pitch + row * tiles.row_pitch + group * stride * Radix + first;
            float2 v[Radix];
#pragma unroll
            for (int r = 0; r < Radix; r++)
                v[r] = place[r * stride];
            butterfly<Radix, 1>(v);
            float2 step = exact_rotor(float(first) * pass.half_turns);
            twiddle<Radix - 1>(v + 1, step, step);
#pragma unroll
            for (int r = 0; r < Radix; r++)
                place[r * stride] = v[r];
        });
    }

    /* ---- The last pass ---- */

    /* Calls `body(number, line, butterfly)` for those of the lines that have this frame. */
    template <class Body>
    __device__ __forceinline__ void for_each_last_butterfly(int frame, Body body) const
    {
        for_each_butterfly(tiles.last_butterflies.value, [&](int number) {
            butterfly_number at(tiles, number, tiles.last_butterflies, tiles.writes_by_line);
            if (frame < lines[at.line].frames)
                body(number, at.line, last_butterfly(tiles, lines[at.line], at.within));
        });
    }

    __device__ float &total(int number, int r) const
    {
        return totals[r * tiles.last_butterflies.value * tiles.tile_lines.value + number];
    }

    template <int Radix>
    __device__ __forceinline__ void add_to_totals(int number, const float2 *v) const
    {
        float sums[Radix];
#pragma unroll
        for (int r = 0; r < Radix; r++)
            sums[r] = total(number, r);
        add_powers<Radix>(tiles.job.out.op, v, sums, tiles.job.out.to.counts);
#pragma unroll
        for (int r = 0; r < Radix; r++)
            total(number, r) = sums[r];
    }

    /* Each bin gives its mirror image too. */
    template <int Radix>
    __device__ __forceinline__ void write_hartley(const last_butterfly &at, float2 *v) const
    {
        const fft_output &out = tiles.job.out;
        int size = out.order.size, step = size / Radix, end = at.is_own_mirror ? out.order.count : size;
        if (const float2 *factor = out.factors) {
            factor += at.bin;
#pragma unroll
            for (int r = 0; r < Radix; r++, factor += step)
                v[r] = v[r] * __ldg(factor);
        }
        float *line = static_cast<float *>(out.to.data) + at.out;
#pragma unroll
        for (int r = 0, bin = at.bin; r < Radix; r++, bin += step) {
            if (bin < end && unsigned(bin - at.first_wanted) < unsigned(at.wanted))
                line[bin * out.layout.item_stride] = v[r].x - v[r].y;
            if (bin < end && unsigned(size - bin - at.first_wanted) < unsigned(at.wanted))
                line[(size - bin) * out.layout.item_stride] = v[r].x + v[r].y;
        }
    }

    template <int Radix>
    __device__ __forceinline__ void last_pass(int frame) const
    {
        const fft_output &out = tiles.job.out;
        int bin_step = out.order.size / Radix;
        for_each_last_butterfly(frame, [&](int number, int line, const last_butterfly &at) {
            float2 v[Radix];
#pragma unroll
            for (int r = 0; r < Radix; r++)
                v[r] = points[line * tiles.line_pitch + at.place + r];
            butterfly<Radix, 1>(v);
            out.to.watch(v[0]);
            if (at.bin == 0)
                v[0] = out.edge_gain * v[0];
            if (2 * (at.bin + Radix / 2 * bin_step) == out.order.size)
                v[Radix / 2] = out.edge_gain * v[Radix / 2];
            if (out.sums)
                return add_to_totals<Radix>(number, v);
            if (out.is_hartley)
                return write_hartley<Radix>(at, v);
            if (out.gains.x != 1 || out.gains.y != 1) {
#pragma unroll
                for (int r = 0; r < Radix; r++)
                    v[r] = {out.gains.x * v[r].x, out.gains.y * v[r].y};
            }
            bin_cursor next(out, at, bin_step);
            out.to.with_writer([&](auto write) {
#pragma unroll
                for (int r = 0; r < Radix; r++, next.advance())
                    if (next.is_wanted())
                        write(next.index(), next.is_mirrored() ? conjugate(v[r]) : v[r]);
            });
        });
    }

    /* Calls `body(total, line, bin)` for this thread's totals. */
    template <class Body>
    __device__ __forceinline__ void for_each_total(Body body) const
    {
        const fft_output &out = tiles.job.out;
        const divisor &radix = tiles.passes[tiles.pass_count - 1].radix;
        for_each_last_butterfly(0, [&](int number, int line, const last_butterfly &at) {
            bin_cursor next(out, at, radix.quotient(out.order.size));
#pragma unroll 1
            for (int r = 0; r < radix.value; r++, next.advance())
                body(total(number, r), lines[line], next);
        });
    }
};

__global__ void __launch_bounds__(MOST_TILE_THREADS) mixed_fft_kernel(const __grid_constant__ tile_job tiles)
{
    extern __shared__ tile_line tile_lines[];
    const fft_output &out = tiles.job.out;
    int count = tiles.tile_lines.value;
    float2 *points = reinterpret_cast<float2 *>(tile_lines + count);
    tile us = {tiles, tile_lines, points, reinterpret_cast<float *>(points + count * tiles.line_pitch)};
    int own = int(threadIdx.x), number = int(blockIdx.x) * count + own, frames = 0;
    if (own < count) {
        tile_lines[own] = number < tiles.line_count ? describe_line(tiles, number) : tile_line{};
        frames = tile_lines[own].frames;
    }
    __syncthreads();
    if (out.sums)
        us.for_each_total([&](float &total, const tile_line &line, const bin_cursor &bin) {
            total = line.resumes && bin.is_wanted() ? static_cast<const float *>(out.to.data)[bin.index()]
                                                    : empty_total(out.op);
        });

    int frame = 0;
    do {
        with_radix(tiles.passes[0], [&](auto radix) {
            if (tiles.halves)
                us.first_pass<decltype(radix)::value, true>(frame);
            else
                us.first_pass<decltype(radix)::value, false>(frame);
        });
        const fft_pass *pass = tiles.passes + 1;
#pragma unroll 1
        for (; pass + 1 < tiles.passes + tiles.pass_count; pass++) {
            __syncthreads();
            with_radix(*pass, [&](auto radix) { us.middle_pass<decltype(radix)::value>(*pass, frame); });
        }
        __syncthreads();
        with_radix(*pass, [&](auto radix) { us.last_pass<decltype(radix)::value>(frame); });
    } while (out.sums && __syncthreads_or(++frame < frames));

    if (out.sums)
        us.for_each_total([&](float total, const tile_line &, const bin_cursor &bin) {
            if (bin.is_wanted())
                write_total(out.to, bin.index(), total);
        });
}

} // namespace

void mixed_fft_launch(const tile_job &tiles, launch_shape grid, cudaStream_t stream)
{
    launch<mixed_fft_kernel>(grid, stream, tiles);
}
