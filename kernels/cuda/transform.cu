#include "kernels/cuda/library_fft.cuh"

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

bool transform_launch(const cuda_call *fused)
{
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

unsigned transform_traits(const stage *)
{
    return TAKES_FINISH | NEEDS_CUFFT;
}

} // namespace

const cuda_stage transform_cuda = {transform_launch, transform_traits};
