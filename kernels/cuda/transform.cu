#include "kernels/cuda/library_fft.cuh"
#include "kernels/cuda/mixed_fft.cuh"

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

/* A mixed FFT reads its points in order, and all of them. */
bool is_mixed(const stage *axis)
{
    bins in = transform_of(axis)->in;
    return mixed_fft_fits(in.size) && in.rotation == 0 && in.count == in.size;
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
    return TAKES_FINISH | (is_mixed(axis) ? 0 : NEEDS_CUFFT);
}

} // namespace

const cuda_stage transform_cuda = {transform_launch, transform_traits};
