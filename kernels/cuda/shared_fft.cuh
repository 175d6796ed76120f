/* An FFT of a power of two, in registers and shared memory, for use inside other kernels.
 *
 * A line of SIZE points belongs to THREADS = SIZE/16 threads. Thread t holds points t + r*THREADS, r < 16,
 * both before and after, so global loads and stores coalesce and transforms can follow one another. The
 * passes are Stockham's, of radix 16 and then whatever is left; between two, the line passes through
 * shared memory. What limits it is instruction issue, at about 50 for each point. */
#pragma once

#include <type_traits>

#include "kernels/cuda/butterfly.cuh"
#include "kernels/cuda/ends.cuh"

constexpr int POINTS = 16;

/* A block holds a multiple of `Lines` lines. `ByParts` halves the shared memory, and changes no bit: the real
 * parts pass through it, and then the imaginary ones. */
template <int Log2, int Lines = 1, bool ByParts = false>
struct shared_fft {
    using cell = std::conditional_t<ByParts, float, float2>;
    static constexpr int SIZE = 1 << Log2, THREADS = SIZE / POINTS, PASSES = (Log2 + 3) / 4;
    static constexpr int BLOCK = Lines * THREADS > 128 ? Lines *THREADS : 128, LINES = BLOCK / THREADS;
    static constexpr int PITCH = SIZE + SIZE / POINTS, SHARED_BYTES = LINES * PITCH * sizeof(cell);

    int t;
    cell *line;
    /* The first and fourth powers of each later pass's twiddle. The rest are products of at most four. */
    float2 first[PASSES - 1], fourth[PASSES - 1];

    static launch_shape shape(int64_t lines)
    {
        return {divide_up(lines, LINES), BLOCK, SHARED_BYTES};
    }

    static __device__ int line_number()
    {
        return int(blockIdx.x * LINES + threadIdx.x / THREADS);
    }

    __device__ shared_fft() : t(int(threadIdx.x % THREADS))
    {
        extern __shared__ float2 shared_lines[];
        line = reinterpret_cast<cell *>(shared_lines) + threadIdx.x / THREADS * PITCH;
#pragma unroll
        for (int pass = 1; pass < PASSES; pass++) {
            int done = 1 << 4 * pass, span = pass + 1 < PASSES ? done * POINTS : SIZE;
            float half_turns = float(t & (done - 1)) * (-2.0F / float(span));
            sincospif(half_turns, &first[pass - 1].y, &first[pass - 1].x);
            sincospif(4 * half_turns, &fourth[pass - 1].y, &fourth[pass - 1].x);
        }
    }

    /* One cell of padding in sixteen keeps the first pass's stores off each other's banks. */
    static __device__ int padded(int point)
    {
        return point + point / POINTS;
    }

    /* Where this thread's point r is between passes. No other thread reads it. */
    __device__ cell &own(int r) const
    {
        return THREADS >= POINTS ? line[padded(t) + r * padded(THREADS)] : line[padded(t + r * THREADS)];
    }

    /* Calls `body(part)` for each cell of a value, which is part(value). */
    template <class Body>
    static __device__ void for_each_part(Body body)
    {
        if constexpr (ByParts) {
            body([](float2 &value) -> float & { return value.x; });
            body([](float2 &value) -> float & { return value.y; });
        } else {
            body([](float2 &value) -> float2 & { return value; });
        }
    }

    static __device__ void synchronize()
    {
        if constexpr (THREADS <= WARP)
            __syncwarp();
        else
            __syncthreads();
    }

    template <int Pass, int Radix>
    __device__ void twiddle(float2 *v) const
    {
        constexpr int GROUPS = POINTS / Radix;
        float2 w = first[Pass - 1], w4 = fourth[Pass - 1], w2 = w * w, w8 = w4 * w4;
        const float2 low[] = {{}, w, w2, w2 * w}, high[] = {{}, w4, w8, w8 * w4};
#pragma unroll
        for (int r = 1; r < Radix; r++) {
            float2 factor = r < 4 ? low[r] : r % 4 ? high[r / 4] * low[r % 4] : high[r / 4];
#pragma unroll
            for (int group = 0; group < GROUPS; group++)
                v[group + GROUPS * r] = turn(v[group + GROUPS * r] * factor, group * r);
        }
    }

    /* Every thread of the block must call this. */
    template <int Pass = 0>
    __device__ void forward(float2 *v) const
    {
        constexpr int DONE = 1 << 4 * Pass, RADIX = SIZE / DONE < POINTS ? SIZE / DONE : POINTS;
        if constexpr (Pass > 0)
            twiddle<Pass, RADIX>(v);
#pragma unroll
        for (int group = 0; group < POINTS / RADIX; group++)
            butterfly<RADIX, POINTS / RADIX>(v + group);
        if constexpr (Pass + 1 < PASSES) {
            cell *to = line + padded(t / DONE * DONE * POINTS + t % DONE);
            for_each_part([&](auto part) {
                synchronize();
#pragma unroll
                for (int r = 0; r < POINTS; r++)
                    to[r * padded(DONE)] = part(v[r]);
                synchronize();
#pragma unroll
                for (int r = 0; r < POINTS; r++)
                    part(v[r]) = own(r);
            });
            forward<Pass + 1>(v);
        }
    }
};

constexpr int LEAST_SHARED_LOG2 = 5, MOST_SHARED_LOG2 = 14;

inline bool shared_fft_fits(int64_t size, int cell_bytes = sizeof(float2))
{
    return (size & (size - 1)) == 0 && size >= 1 << LEAST_SHARED_LOG2 && size <= 1 << MOST_SHARED_LOG2 &&
           (size + size / POINTS) * cell_bytes <= cuda_shared_limit();
}

/* Calls `body` with the logarithm of a size that fits, as a constant. */
template <int Log2, class Body>
void with_shared_fft(int64_t size, Body body)
{
    if (size == 1 << Log2)
        body(std::integral_constant<int, Log2>{});
    else if constexpr (Log2 < MOST_SHARED_LOG2)
        with_shared_fft<Log2 + 1>(size, body);
}

/* Calls `body(read, stride)` for a run that lies wholly in the source: read[i * stride] is item start + i.
 * For a single channel the stride is a constant, and so is every address of an unrolled loop. */
template <class Body>
__device__ void with_run(const cuda_source &source, int record, int cell, int start, Body body)
{
    with_reader(source, record, cell, [&](auto read) {
        if (source.cells == 1)
            body(read + start, 1);
        else
            body(read + start * source.cells, source.cells);
    });
}
