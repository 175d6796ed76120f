/* Spectra through cuFFT, for the sizes that no kernel of ours has. */
#include "kernels/cuda/library_fft.cuh"
#include "kernels/cuda/spectrum_frames.cuh"

namespace
{

/* A line is one frame of one cell of one record. */
struct frame_lines {
    frame_source frames;
    sink out;
    divisor count{frames.count}, cells{frames.cells};

    __device__ float2 read(int line, int point) const
    {
        position at(line, count, cells);
        int64_t from = frames.start + at.step * frames.hop;
        if (frames.shape.anchored)
            point = int(modulo(point - frames.source.first - from, frames.shape.bins.size));
        return frames.wrapped(frames.locate(at), from, point);
    }

    __device__ void write(int line, int bin, float2 value) const
    {
        bins order = frames.shape.bins;
        if (int index = bins_index_of(order, bin); index < order.count)
            out.put(line * order.count + index,
                    bins_is_edge(order, bin) ? frames.shape.edge_gain * value : value);
    }
};

/* Looks at the first bin of each line, for those that cuFFT wrote itself. */
__global__ void watch_kernel(sink out, int size, int lines)
{
    if (int line = thread_index(); line < lines)
        out.watch(static_cast<const float2 *>(out.data)[line * size]);
}

plain_ends plain_ends_of(const cuda_call &fused, const frame_source &frames)
{
    const cuda_source &source = frames.source;
    bins order = frames.shape.bins;
    bool plain_in = source.format.is_complex && format_is_native(source.format) && frames.cells == 1 &&
                    !frames.shape.weighted && frames.hop == order.size && frames.start >= 0 &&
                    (frames.records == 1 || source.count == frames.count * frames.hop);
    bool plain_out = fused.finish == FINISH_NONE && order.count == order.size && order.rotation == 0 &&
                     frames.shape.edge_gain == 1;
    return {plain_in ? static_cast<const float2 *>(source.data) + frames.start : nullptr,
            plain_out ? static_cast<float2 *>(fused.call.out) : nullptr};
}

} // namespace

bool spectrum_library_launch(const cuda_call &fused, const frame_source &frames)
{
    int lines = frames.records * frames.count * frames.cells;
    bool bypassed = false;
    bool queued = library_fft(fused, frame_lines{frames, sink(fused)}, lines, plain_ends_of(fused, frames),
                              [&](const cuda_fft *fft, int, const float2 *from, float2 *to) {
                                  bypassed |= to != fused.lane->scratch;
                                  return cuda_fft_run_between(fft, from, to, false);
                              });
    if (bypassed && frames.source.watched)
        launch<watch_kernel>(one_thread_each(lines), fused.lane->stream, sink(fused), frames.shape.bins.size,
                             lines);
    return queued;
}
