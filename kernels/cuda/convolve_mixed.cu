/* Blocks that do not fit in shared memory, of a single filter, by mixed FFTs. The inverse transform is the
 * conjugate of the conjugate's, and multiplies by the response as it reads. */
#include "kernels/cuda/convolve.cuh"
#include "kernels/cuda/mixed_fft.cuh"

bool convolve_mixed_fits(const stage *filter)
{
    return mixed_fft_fits(filter->fft_size) && convolve_of(filter)->routing.rows == 1 &&
           !convolve_of(filter)->sum.frames;
}

void convolve_mixed_launch(const cuda_call &fused, const block_lines &lines)
{
    const cuda_source &source = lines.source;
    bins order = bins_make(lines.size, true, false);
    fft_job whole = {{int(fused.call.records), lines.cells, lines.blocks},
                     {source.data, source.format,
                      fft_layout::interleaved(source.count, lines.cells, lines.start, lines.grid)},
                     {lines.out,
                      fft_layout::interleaved(lines.outputs, lines.cells, lines.first_output, lines.grid),
                      order}};
    whole.out.first_bin = lines.overlap;
    whole.out.gains = {1, -1};

    scratch room(fused.lane);
    int64_t block_bytes = lines.size * int64_t(sizeof(float2));
    int64_t most = room.left / (block_bytes + mixed_fft_scratch_bytes(order));
    void *spectra = room.take(most * block_bytes);
    for_each_part(whole.extent, most, [&](fft_extent first, fft_extent count) {
        fft_job part = whole.part(first, count);
        fft_layout packed = fft_layout::packed(count, lines.size);
        mixed_fft({count, part.in, {sink(spectra, true), packed, order}}, room, fused.lane->stream);
        part.in = {spectra, format_native(true), packed, nullptr, lines.responses, true};
        mixed_fft(part, room, fused.lane->stream);
    });
}
