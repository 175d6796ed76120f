/* Spectra whose size is a power of two that fits shared memory. */
#include <algorithm>

#include "kernels/cuda/spectrum_frames.cuh"
#include "kernels/cuda/summed_power.cuh"

namespace
{

constexpr int SLIDING_FRAMES = 4, SLIDING_POINTS = 2; /* that a thread wraps at once */

/* A block holds all the frames that slide together, so large ones go in twos, or not at all. */
constexpr int sliding_frames(int size)
{
    return std::clamp((1 << MOST_SHARED_LOG2) / size, 1, SLIDING_FRAMES);
}

/* The threads of `Frames` lines, which transform as many consecutive frames of one signal. In the transform
 * a thread holds sixteen points of one frame. Before it, and to sum powers after it, a thread has a *share*:
 * the same few points of every frame. With one frame, the two are the same. */
template <int Log2, int Frames>
struct team {
    using Fft = shared_fft<Log2, Frames>;
    static constexpr int THREADS = Frames * Fft::THREADS, SHARE = POINTS / Frames;

    const frame_source &frames;
    Fft fft;
    int member = int(threadIdx.x % THREADS), own_frame = member / Fft::THREADS;

    static __device__ int number()
    {
        return Fft::line_number() / Frames;
    }

    /* Point i of this thread's share of a frame. */
    __device__ float2 &share(int frame, int i) const
    {
        int point = THREADS >= POINTS ? Fft::padded(member) + i * Fft::padded(THREADS)
                                      : Fft::padded(member + i * THREADS);
        return fft.line[(frame - own_frame) * Fft::PITCH + point];
    }

    /* Where to start so as to cover `frame`. Frames past the call's last would have to be read slowly. */
    __device__ int start_for(int frame) const
    {
        return max(0, min(frame, frames.count - Frames));
    }

    __device__ void wrap_share_slowly(position at, int64_t from) const
    {
#pragma unroll 1
        for (int k = 0; k < POINTS; k++)
            share(k / SHARE, k % SHARE) =
                frames.wrapped(at, from + k / SHARE * frames.hop, member + k % SHARE * THREADS);
    }

    __device__ void wrap_share(position at, int from) const
    {
        with_reader(frames.source, at.record, 0, [&](auto read) {
#pragma unroll 1
            for (int i = 0; i < SHARE; i += SLIDING_POINTS) {
                int point = member + i * THREADS;
                float2 sums[SLIDING_POINTS][Frames] = {};
                wrap_sliding<THREADS>(frames, Fft::SIZE, read + (from + member) + i * THREADS, point, sums);
#pragma unroll
                for (int k = 0; k < SLIDING_POINTS * Frames; k++)
                    share(k % Frames, i + k / Frames) = sums[k / Frames][k % Frames];
            }
        });
    }

    __device__ void load(position at, int64_t from, float2 *v) const
    {
        if (!frames.can_unroll(from, Frames))
            wrap_share_slowly(at, from);
        else if constexpr (Frames > 1)
            wrap_share(at, int(from));
        else
            return wrap_frame<Fft>(frames, at, int(from), fft.t, v);
        if constexpr (Frames > 1)
            __syncthreads();
#pragma unroll
        for (int r = 0; r < POINTS; r++)
            v[r] = fft.own(r);
    }

    /* Leaves in `v` the finished spectrum of frame `first + own_frame`. The whole block must call this. */
    __device__ void transform(position at, int first, const sink &out, float2 *v) const
    {
        int64_t from = frames.start + first * frames.hop;
        load(frames.locate(at), from, v);
        fft.forward(v);
        out.watch(v[0]);

        /* Anchoring is a phase slope here, which keeps the loads' addresses constant. Frames that slide
         * start a whole turn apart. */
        if (uint32_t slope = uint32_t(-(frames.source.first + from)) * (0x80000000U / Fft::SIZE * 2);
            frames.shape.anchored && slope) {
#pragma unroll
            for (int r = 0; r < POINTS; r++)
                v[r] = v[r] * rotor(slope * (fft.t + r * Fft::THREADS));
        }
        if (fft.t == 0) {
            v[0] = frames.shape.edge_gain * v[0];
            v[POINTS / 2] = frames.shape.edge_gain * v[POINTS / 2];
        }
    }

    /* Trades this thread's spectrum for its share of them all: v[frame * SHARE + i]. */
    __device__ void share_out(float2 *v) const
    {
        if constexpr (Frames > 1) {
#pragma unroll
            for (int r = 0; r < POINTS; r++)
                fft.own(r) = v[r];
            __syncthreads();
#pragma unroll
            for (int k = 0; k < POINTS; k++)
                v[k] = share(k / SHARE, k % SHARE);
        }
    }

    /* Starts the newest part of the frames from `first` on its way into the cache. */
    __device__ void prefetch(position at, int first) const
    {
        const cuda_source &source = frames.source;
        int64_t item =
            frames.start + (first + Frames - 1) * frames.hop + frames.shape.length - 1 - member * POINTS;
        if (item < 0 || item >= source.count)
            return;
        at = frames.locate(at);
        int cell = (at.record * source.count + int(item)) * source.cells + at.cell;
        asm volatile("prefetch.global.L1 [%0];" ::"l"(static_cast<const char *>(source.data) +
                                                      cell * format_sample_bytes(source.format)));
    }
};

/* Calls `write(index, i)` for bins first + i * Size / Count of an output line, if the axis has them. */
template <int Size, int Count, class Write>
__device__ void for_each_bin(bins order, int line, int first, Write write)
{
#pragma unroll
    for (int i = 0; i < Count; i++)
        if (int index = (first + i * (Size / Count) - order.rotation) & (Size - 1); index < order.count)
            write(line * order.count + index, i);
}

/* A team owns one of the `steps` runs of Frames frames into which each signal is cut. */
template <int Log2, int Frames, int Block = shared_fft<Log2, Frames>::BLOCK>
__global__ void __launch_bounds__(Block, 1024 / Block)
    spectrum_kernel(const __grid_constant__ frame_source frames, sink out, int steps, int teams)
{
    team<Log2, Frames> us{frames};
    position at(min(us.number(), teams - 1), steps, frames.cells);
    int first = us.start_for(at.step * Frames), frame = first + us.own_frame;
    float2 v[POINTS];
    us.transform(at, first, out, v);
    if (us.number() >= teams || frame < at.step * Frames || frame >= frames.count)
        return;
    int line = (at.record * frames.count + frame) * frames.cells + at.cell;
    out.with_writer([&](auto write) {
        for_each_bin<1 << Log2, POINTS>(frames.shape.bins, line, us.fft.t,
                                        [&](int index, int r) { write(index, v[r]); });
    });
}

/* Spectrum, power and the first partial stage in one. A team owns one of a signal's `steps` partial sums,
 * and keeps it in registers while it works through the frames, so only one spectrum in sixteen is ever
 * written. Instruction issue limits it. The bounds leave it the registers that it needs, where a block can.
 */
template <int Log2, int Frames, int Block = shared_fft<Log2, Frames>::BLOCK>
__global__ void __launch_bounds__(Block, ((Frames > 1 ? 768 : 512) + Block - 1) / Block)
    summed_power_kernel(const __grid_constant__ frame_source frames, sink out, int steps, int teams,
                        reduce_rows rows, reduce_op op, int most_frames)
{
    using Team = team<Log2, Frames>;
    Team us{frames};
    position at(min(us.number(), teams - 1), steps, frames.cells);
    int first = int(reduce_first_row(rows, at.step)), end = int(reduce_first_row(rows, at.step + 1));
    float totals[Team::SHARE];
#pragma unroll
    for (int i = 0; i < Team::SHARE; i++)
        totals[i] = empty_total(op);

        /* Teams that share a block must meet at its barriers, so all go round as often as the longest. */
#pragma unroll 1
    for (int next = first; next < (Team::THREADS == Block ? end : first + most_frames); next += Frames) {
        float2 v[POINTS];
        int start = us.start_for(next);
        us.prefetch(at, next + Frames);
        us.transform(at, start, out, v);
        us.share_out(v);
#pragma unroll
        for (int f = 0; f < Frames; f++)
            if (start + f >= next && start + f < end)
                add_powers<Team::SHARE>(op, v + f * Team::SHARE, totals, out.counts);
    }
    if (us.number() < teams)
        for_each_bin<1 << Log2, Team::SHARE>(frames.shape.bins, us.number(), us.member,
                                             [&](int index, int i) { write_total(out, index, totals[i]); });
}

template <int Log2, int Frames>
void launch_teams(const cuda_call &fused, const frame_source &frames)
{
    const stage_call *partial = fused.partial;
    int steps = int(partial ? range_count(partial->out_range) : divide_up(frames.count, Frames));
    int teams = frames.records * steps * frames.cells;
    launch_shape grid = shared_fft<Log2, Frames>::shape(teams * Frames);
    if (!partial)
        return launch<spectrum_kernel<Log2, Frames>>(grid, fused.lane->stream, frames, sink(fused), steps,
                                                     teams);
    reduce_rows rows = reduce_rows_of(partial);
    launch<summed_power_kernel<Log2, Frames>>(grid, fused.lane->stream, frames, sink(fused), steps, teams,
                                              rows, reduce_of(partial->stage)->op,
                                              int(divide_up(rows.step, rows.per)));
}

} // namespace

bool spectrum_shared_slides(const frame_source &frames)
{
    int size = frames.shape.bins.size;
    return shared_fft_fits(size * sliding_frames(size)) && shared_fft_fits(size) && frames.hop == size &&
           frames.shape.length >= SLIDING_FRAMES * size && frames.count >= SLIDING_FRAMES;
}

void spectrum_shared_launch(const cuda_call &fused, const frame_source &frames)
{
    with_shared_fft<LEAST_SHARED_LOG2>(frames.shape.bins.size, [&](auto log2) {
        constexpr int LOG2 = decltype(log2)::value;
        if (spectrum_shared_slides(frames) && frames.source.cells == 1)
            launch_teams<LOG2, sliding_frames(1 << LOG2)>(fused, frames);
        else
            launch_teams<LOG2, 1>(fused, frames);
    });
}
