/* Blocks that no kernel of ours can take go through cuFFT. */
#include "kernels/cuda/convolve.cuh"
#include "kernels/cuda/library_fft.cuh"

namespace
{

__global__ void multiply_kernel(const __grid_constant__ block_lines lines, float2 *batch, divisor size,
                                int points)
{
    int i = thread_index();
    if (i >= points)
        return;
    const float2 *response = lines.routes.rows == 1
                                 ? lines.responses
                                 : lines.response(lines.position_of(lines.first + size.quotient(i)));
    batch[i] = batch[i] * response[i & (lines.size - 1)];
}

__global__ void sum_kernel(const __grid_constant__ block_lines lines, const float2 *batch, int count)
{
    int line = thread_index() / lines.sum.size;
    if (line < count)
        lines.write_sum(lines.first + line, thread_index() % lines.sum.size, [&](int point) {
            lines.out.watch(batch[line * lines.size + point]);
            return lines.power_of(batch[line * lines.size + point]);
        });
}

} // namespace

bool convolve_library_launch(const cuda_call &fused, block_lines lines)
{
    cuda_lane *lane = fused.lane;
    return library_fft(fused, lines, lines.end, [&](const cuda_fft *fft, int points) {
        if (!cuda_fft_run(lane, fft, false))
            return false;
        launch<multiply_kernel>(one_thread_each(points), lane->stream, lines, lane->scratch,
                                divisor(fft->size), points);
        bool accepted = cuda_fft_run(lane, fft, true);
        if (int count = points / fft->size; lines.sum.frames)
            launch<sum_kernel>(one_thread_each(int64_t(count) * lines.sum.size), lane->stream, lines,
                               lane->scratch, count);
        lines.first += fft->batch;
        return accepted;
    });
}
