/* FFTs of any size: one kernel gathers a batch of lines, cuFFT transforms it, and another scatters it. A
 * batch is small enough to stay in the L2 cache between them. */
#pragma once

#include "kernels/cuda/ends.cuh"

/* `Lines` says what is transformed:
 *     float2 read(int line, int point)
 *     void write(int line, int point, float2 value) */
template <class Lines>
__global__ void gather_kernel(Lines lines, float2 *batch, int first_line, int size, int points)
{
    if (unsigned i = thread_index(); i < unsigned(points))
        batch[i] = lines.read(first_line + int(i / size), int(i % size));
}

template <class Lines>
__global__ void scatter_kernel(Lines lines, const float2 *batch, int first_line, int size, int points)
{
    if (unsigned i = thread_index(); i < unsigned(points))
        lines.write(first_line + int(i / size), int(i % size), batch[i]);
}

/* `transform(fft, points)` queues the work on each batch. */
template <class Lines, class Transform>
bool library_fft(const cuda_call &call, const Lines &lines, int64_t count, Transform transform)
{
    cuda_lane *lane = call.lane;
    const cuda_fft *fft = cuda_fft_get(lane, int(call.call.stage->fft_size));
    for (int64_t first = 0; fft && first < count; first += fft->batch) {
        int points = int(min64(fft->batch, count - first)) * fft->size;
        launch<gather_kernel<Lines>>(one_thread_each(points), lane->stream, lines, lane->fft_batch,
                                     int(first), fft->size, points);
        if (!transform(fft, points))
            return false;
        launch<scatter_kernel<Lines>>(one_thread_each(points), lane->stream, lines, lane->fft_batch,
                                      int(first), fft->size, points);
    }
    return fft != nullptr;
}
