/* FFTs of any size: one kernel gathers a batch of lines, cuFFT transforms it, and another scatters it. A
 * batch is small enough to stay in the L2 cache between them. */
#pragma once

#include "kernels/cuda/ends.cuh"

extern "C" {
#include "kernels/cuda/cuda.h"
}

constexpr int POINTS_EACH = 4; /* for a thread, so that it has several loads under way */

__device__ inline unsigned batch_point(int i)
{
    return (blockIdx.x * POINTS_EACH + i) * BLOCK_THREADS + threadIdx.x;
}

/* `Lines` says what is transformed:
 *     float2 read(int line, int point)
 *     void write(int line, int point, float2 value) */
template <class Lines>
__global__ void gather_kernel(const __grid_constant__ Lines lines, float2 *batch, int first_line,
                              divisor size, unsigned points)
{
    float2 v[POINTS_EACH];
#pragma unroll
    for (int i = 0; i < POINTS_EACH; i++) {
        int at = int(min(batch_point(i), points - 1)), line = size.quotient(at);
        v[i] = lines.read(first_line + line, at - line * size.value);
    }
#pragma unroll
    for (int i = 0; i < POINTS_EACH; i++)
        if (batch_point(i) < points)
            batch[batch_point(i)] = v[i];
}

template <class Lines>
__global__ void scatter_kernel(const __grid_constant__ Lines lines, const float2 *batch, int first_line,
                               divisor size, unsigned points)
{
    float2 v[POINTS_EACH];
#pragma unroll
    for (int i = 0; i < POINTS_EACH; i++)
        v[i] = batch[min(batch_point(i), points - 1)];
#pragma unroll
    for (int i = 0; i < POINTS_EACH; i++)
        if (int at = int(batch_point(i)), line = size.quotient(at); at < int(points))
            lines.write(first_line + line, at - line * size.value, v[i]);
}

/* Where the lines already lie end to end as cuFFT reads them, and are wanted as it writes them; or NULL. */
struct plain_ends {
    const float2 *in;
    float2 *out;
};

/* `transform(fft, points, from, to)` queues the work on each batch. cuFFT takes only whole batches, so a
 * short one is gathered and scattered even at a plain end. */
template <class Lines, class Transform>
bool library_fft(const cuda_call &call, const Lines &lines, int64_t count, plain_ends ends,
                 Transform transform)
{
    cuda_lane *lane = call.lane;
    float2 *batch = lane->scratch;
    const cuda_fft *fft = static_cast<const cuda_fft *>(call.call.fft);
    for (int64_t first = 0; first < count; first += fft->batch) {
        int points = int(min64(fft->batch, count - first)) * fft->size;
        bool is_whole = first + fft->batch <= count;
        const float2 *from = is_whole && ends.in ? ends.in + first * fft->size : batch;
        float2 *to = is_whole && ends.out ? ends.out + first * fft->size : batch;
        launch_shape grid = one_thread_each(divide_up(points, POINTS_EACH));
        if (from == batch)
            launch<gather_kernel<Lines>>(grid, lane->stream, lines, batch, int(first), divisor(fft->size),
                                         points);
        if (!transform(fft, points, from, to))
            return false;
        if (to == batch)
            launch<scatter_kernel<Lines>>(grid, lane->stream, lines, batch, int(first), divisor(fft->size),
                                          points);
    }
    return true;
}

/* `transform(fft, points)` queues the work on each batch, in lane->scratch. */
template <class Lines, class Transform>
bool library_fft(const cuda_call &call, const Lines &lines, int64_t count, Transform transform)
{
    return library_fft(call, lines, count, plain_ends{},
                       [&](const cuda_fft *fft, int points, auto...) { return transform(fft, points); });
}
