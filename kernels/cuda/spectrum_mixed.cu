/* Spectra by mixed FFTs. A filter bank's frames are first wrapped into scratch memory, by a kernel of their
 * own. */
#include <limits.h>

#include "kernels/cuda/mixed_fft.cuh"
#include "kernels/cuda/spectrum_frames.cuh"

namespace
{

constexpr int SLIDING_FRAMES = 8;

/* The items of one signal from `first` on, with zeros outside it. */
template <class Read>
struct padded_reader {
    Read read;
    int first, count, stride;

    __device__ float2 operator[](int item) const
    {
        return unsigned(first + item) < unsigned(count) ? read[(first + item) * stride] : float2{0, 0};
    }

    __device__ padded_reader operator+(int items) const
    {
        return {read, first + items, count, stride};
    }
};

struct wrapping {
    frame_source frames;
    fft_extent first, count;
    void *out;       /* [record][cell][frame][point] */
    divisor spacing; /* of the frames that start a whole size apart */
    int turn;        /* of the first frame: how far along its points are stored, to anchor its phase */
    divisor size, groups, cells;
    int total;
};

/* A thread owns one point of a group of `Frames` frames, which slide. */
template <class Value, int Frames>
__global__ void __launch_bounds__(BLOCK_THREADS, 4) wrap_kernel(const __grid_constant__ wrapping job)
{
    if (thread_index() >= job.total)
        return;
    const frame_source &frames = job.frames;
    int size = job.size.value, line = job.size.quotient(thread_index()), point = thread_index() - line * size;
    int signal = job.groups.quotient(line), group = line - signal * job.groups.value;
    int frame = group + job.spacing.quotient(group) * job.spacing.value * (Frames - 1);
    int record = job.cells.quotient(signal);
    position at = frames.locate(
        position(job.first.records + record, job.first.cells + signal - record * job.cells.value));
    int from = int(frames.start + (job.first.frames + frame) * frames.hop);
    int place = point + job.turn + frame * int(frames.hop);
    place = frames.shape.anchored ? int(unsigned(place) % unsigned(size)) : point;

    Value sums[1][Frames] = {};
    if (Frames == 1 && frames.shape.complex_weights)
        sums[0][0] = narrow<Value>(frames.wrapped(at, from, point));
    else
        with_reader(frames.source, at.record, at.cell, [&](auto read) {
            const cuda_source &source = frames.source;
            if (from >= 0 && from + (Frames - 1) * size + frames.shape.length <= source.count &&
                source.cells == 1)
                wrap_sliding<0>(frames, size, read + (from + point), point, sums);
            else
                wrap_sliding<0>(frames, size,
                                padded_reader<decltype(read)>{read, from + point, source.count, source.cells},
                                point, sums);
        });
#pragma unroll
    for (int f = 0; f < Frames; f++, frame += job.spacing.value) {
        if (frame < job.count.frames)
            static_cast<Value *>(job.out)[(signal * job.count.frames + frame) * size + place] = sums[0][f];
    }
}

template <class Value>
void wrap(const frame_source &frames, fft_extent first, fft_extent count, void *out, cudaStream_t stream)
{
    int size = frames.shape.bins.size;
    bool slides = size % frames.hop == 0 && size / frames.hop * SLIDING_FRAMES / 2 <= count.frames &&
                  !frames.shape.complex_weights;
    int spacing = slides ? int(size / frames.hop) : 1;
    int groups = slides ? int(divide_up(count.frames, spacing * SLIDING_FRAMES)) * spacing : count.frames;
    wrapping job = {frames,
                    first,
                    count,
                    out,
                    divisor(spacing),
                    int(modulo(frames.source.first + frames.start + first.frames * frames.hop, size)),
                    divisor(size),
                    divisor(groups),
                    divisor(count.cells),
                    count.records * count.cells * groups * size};
    if (slides)
        launch<wrap_kernel<Value, SLIDING_FRAMES>>(one_thread_each(job.total), stream, job);
    else
        launch<wrap_kernel<Value, 1>>(one_thread_each(job.total), stream, job);
}

void run_filter_bank(const fft_job &job, const frame_source &frames, scratch room, cudaStream_t stream)
{
    bins order = frames.shape.bins;
    format wrapped = format_native(frames.source.format.is_complex || frames.shape.complex_weights);
    int64_t frame_bytes = int64_t(order.size) * format_sample_bytes(wrapped);
    int64_t most =
        max64(1, (room.left - CUDA_AREA_ALIGNMENT) / (frame_bytes + mixed_fft_scratch_bytes(order)));
    void *points = room.take(most * frame_bytes);
    for_each_part(job.extent, most, [&](fft_extent first, fft_extent count) {
        (wrapped.is_complex ? wrap<float2> : wrap<float>)(frames, first, count, points, stream);
        fft_job part = job.part(first, count);
        part.in = {points, wrapped, fft_layout::packed(count, order.size)};
        mixed_fft(part, room, stream);
    });
}

/* Only a lone frame has a hop that does not fit an int. */
fft_layout layout_of(const frame_source &frames)
{
    const cuda_source &source = frames.source;
    fft_layout layout = fft_layout::interleaved(source.count, source.cells, int(frames.start),
                                                frames.count > 1 ? int(frames.hop) : 0);
    if (source.cells != frames.cells)
        layout.cell_stride = frames.records * source.count;
    return layout;
}

} // namespace

void spectrum_mixed_launch(const cuda_call &fused, const frame_source &frames, scratch room)
{
    const spectrum &shape = frames.shape;
    int item_cells = frames.cells * shape.bins.count;
    int outputs = fused.partial ? int(range_count(fused.partial->out_range)) : frames.count;
    fft_job job = {
        {frames.records, frames.cells, frames.count},
        {frames.source.data, frames.source.format, layout_of(frames)},
        {sink(fused), {0, outputs * item_cells, shape.bins.count, 1, 0, item_cells, INT_MAX}, shape.bins}};
    job.out.edge_gain = shape.edge_gain;
    if (fused.partial) {
        job.out.sums = true;
        job.out.rows = reduce_rows_of(fused.partial);
        job.out.op = reduce_of(fused.partial->stage)->op;
    }
    if (shape.anchored || shape.length != shape.bins.size)
        return run_filter_bank(job, frames, room, fused.lane->stream);
    assert(!shape.complex_weights);
    job.in.window = shape.weighted ? frames.weights : nullptr;
    mixed_fft(job, room, fused.lane->stream);
}
