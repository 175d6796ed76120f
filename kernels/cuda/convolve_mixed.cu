/* Blocks that do not fit in shared memory, of a single filter, by mixed FFTs. These only go forwards. So a
 * complex block comes back as the conjugate of its conjugate's transform, and a real one goes both ways by
 * Hartley's. */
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
    bool is_complex = lines.out.is_complex;
    bins order = bins_make(lines.size, is_complex, false);
    fft_job whole = {{int(fused.call.records), lines.cells, lines.blocks},
                     {source.data, source.format,
                      fft_layout::interleaved(source.count, lines.cells, lines.start, lines.grid)},
                     {lines.out,
                      fft_layout::interleaved(lines.outputs, lines.cells, lines.first_output, lines.grid),
                      order}};
    whole.out.first_bin = lines.overlap;
    whole.out.gains = {1, -1};
    whole.out.is_hartley = !is_complex;

    scratch room(fused.lane);
    int64_t block_bytes = int64_t(lines.size) * format_sample_bytes(format_native(is_complex));
    int64_t most = room.left / (block_bytes + mixed_fft_scratch_bytes(order));
    void *spectra = room.take(most * block_bytes);
    for_each_part(whole.extent, most, [&](fft_extent first, fft_extent count) {
        fft_job back = whole.part(first, count);
        fft_layout packed = fft_layout::packed(count, lines.size);
        fft_job forth = {count, back.in, {sink(spectra, is_complex), packed, order}};
        back.in = {spectra, format_native(is_complex), packed};
        if (is_complex) {
            back.in.factors = lines.responses;
            back.in.conjugates = true;
        } else {
            forth.out.is_hartley = true;
            forth.out.factors = lines.responses;
        }
        mixed_fft(forth, room, fused.lane->stream);
        mixed_fft(back, room, fused.lane->stream);
    });
}
