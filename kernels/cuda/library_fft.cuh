/* FFTs of any size: one kernel gathers a batch of lines, cuFFT transforms it, and another scatters it. A
 * batch is small enough to stay in the L2 cache between them. */
#pragma once

#include "kernels/cuda/ends.cuh"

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
                              unsigned size, unsigned points)
{
    float2 v[POINTS_EACH];
#pragma unroll
    for (int i = 0; i < POINTS_EACH; i++) {
        unsigned at = min(batch_point(i), points - 1);
        v[i] = lines.read(first_line + int(at / size), int(at % size));
    }
#pragma unroll
    for (int i = 0; i < POINTS_EACH; i++)
        if (batch_point(i) < points)
            batch[batch_point(i)] = v[i];
}

template <class Lines>
__global__ void scatter_kernel(const __grid_constant__ Lines lines, const float2 *batch, int first_line,
                               unsigned size, unsigned points)
{
    float2 v[POINTS_EACH];
#pragma unroll
    for (int i = 0; i < POINTS_EACH; i++)
        v[i] = batch[min(batch_point(i), points - 1)];
#pragma unroll
    for (int i = 0; i < POINTS_EACH; i++)
        if (unsigned at = batch_point(i); at < points)
            lines.write(first_line + int(at / size), int(at % size), v[i]);
}

/* `transform(fft, points)` queues the work on each batch. */
template <class Lines, class Transform>
bool library_fft(const cuda_call &call, const Lines &lines, int64_t count, Transform transform)
{
    cuda_lane *lane = call.lane;
    const cuda_fft *fft = cuda_fft_get(lane, int(call.call.stage->fft_size));
    for (int64_t first = 0; fft && first < count; first += fft->batch) {
        int points = int(min64(fft->batch, count - first)) * fft->size;
        launch_shape grid = one_thread_each(divide_up(points, POINTS_EACH));
        launch<gather_kernel<Lines>>(grid, lane->stream, lines, lane->fft_batch, int(first), fft->size,
                                     points);
        if (!transform(fft, points))
            return false;
        launch<scatter_kernel<Lines>>(grid, lane->stream, lines, lane->fft_batch, int(first), fft->size,
                                      points);
    }
    return fft != nullptr;
}
