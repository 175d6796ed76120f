/* Plans mixed FFTs: their radices, their strands and their tiles. The first two depend only on the size and
 * the model of GPU, and the last never changes the bits. */
#include <algorithm>

#include "kernels/cuda/mixed_fft_kernel.cuh"

namespace
{

constexpr int MOST_TILE_LINES = 128;
constexpr int LINES_THAT_COALESCE = 8;
constexpr int TILE_POINTS = 4608;
constexpr int MOST_TILES_AT_ONCE =
    6; /* on a multiprocessor. Small blocks wait least for each other at barriers */

#define LISTED(radix) radix,
constexpr int RADICES[] = {EVERY_RADIX(LISTED)};

/* In descending order. */
struct factors {
    int count, radices[MOST_FFT_PASSES];
};

/* Into exactly `count` radices of at most `most`, with the largest of them as small as can be. */
bool factor(int size, int count, int most, int *radices)
{
    if (count == 0)
        return size == 1;
    for (int i = int(ARRAY_LENGTH(RADICES)) - 1; i >= 0 && RADICES[i] <= most; i--) {
        *radices = RADICES[i];
        if (size % *radices == 0 && factor(size / *radices, count - 1, *radices, radices + 1))
            return true;
    }
    return false;
}

/* The fewest, but one for each end; or none. */
factors factors_of(int size)
{
    factors found;
    for (found.count = 2; found.count <= MOST_FFT_PASSES; found.count++)
        if (factor(size, found.count, RADICES[0], found.radices))
            return found;
    return {};
}

/* All that the size of a line decides. The largest radices go at the ends, which have the most to spread over
 * them. */
void plan_line(tile_job &tiles, int size, bool halves)
{
    factors found = factors_of(size);
    assert(found.count > 0);
    std::rotate(found.radices + 1, found.radices + 2, found.radices + found.count);
    tiles.size = size;
    tiles.halves = halves;
    tiles.pass_count = found.count;
    for (int i = 0, span = size; i < found.count; span /= found.radices[i++])
        tiles.passes[i] = {divisor(found.radices[i]), divisor(span / found.radices[i]), 2 / float(span)};
    int rows = halves ? found.radices[0] / 2 + 1 : found.radices[0], row_length = size / found.radices[0];
    tiles.rows = divisor(rows);
    tiles.last_butterflies = divisor(rows * row_length / found.radices[found.count - 1]);
    tiles.row_pitch = row_length | 1;
    tiles.line_pitch = rows * tiles.row_pitch | 1;
}

/* The size of the strands that go down, or 0 if the transform fits shared memory whole. */
int height_of(bins order)
{
    tile_job tiles = {{{}, {}, {sink(nullptr, true)}}};
    if (order.count * int(sizeof(float2)) <= cuda_shared_limit()) {
        plan_line(tiles, order.size, order.count < order.size);
        if (tiles.line_bytes(true) <= cuda_shared_limit())
            return 0;
    }
    int height = int(sqrt(order.size));
    while (order.size % height)
        height--;
    return height;
}

bins bins_down(bins order, int height)
{
    return bins_make(height, order.count == order.size, false);
}

/* The frame of the output that combines this one of the input. */
int summed_into(reduce_rows rows, int frame)
{
    return int(((frame - rows.first + 1) * rows.per - 1 - rows.remainder) / rows.step);
}

bool has_cells_side_by_side(const fft_job &job, const fft_layout &layout)
{
    return job.extent.cells >= LINES_THAT_COALESCE && layout.cell_stride == 1 && layout.item_stride > 1;
}

void launch_tiles(const fft_job &job, strand way, int size, int other_size, int strands, cudaStream_t stream)
{
    const fft_output &out = job.out;
    tile_job tiles = {job, way};
    plan_line(tiles, size, way != strand::ACROSS && out.order.count < out.order.size);
    tiles.other_size = other_size;
    tiles.half_turns = 2 / float(out.order.size);
    tiles.first_frame = out.sums ? summed_into(out.rows, 0) : 0;
    int frames =
        out.sums ? summed_into(out.rows, job.extent.frames - 1) + 1 - tiles.first_frame : job.extent.frames;
    tiles.strands = divisor(strands);
    tiles.cells = divisor(job.extent.cells);
    tiles.frames = divisor(frames);
    tiles.line_count = job.extent.records * frames * job.extent.cells * strands;
    tiles.reads_by_line =
        way == strand::WHOLE ? has_cells_side_by_side(job, job.in.layout) : way == strand::DOWN;
    tiles.writes_by_line = way != strand::WHOLE || has_cells_side_by_side(job, out.layout);

    int64_t lines = TILE_POINTS / tiles.line_pitch;
    if (tiles.reads_by_line || tiles.writes_by_line)
        lines = max64(lines - lines % LINES_THAT_COALESCE, LINES_THAT_COALESCE);
    int64_t most =
        min64(min64(MOST_TILE_LINES, tiles.line_count), cuda_shared_limit() / tiles.line_bytes(out.sums));
    tiles.tile_lines = divisor(clamp64(lines, 1, most));
    int bytes = tiles.tile_lines.value * tiles.line_bytes(out.sums);
    int threads =
        MOST_TILE_THREADS / int(min64(MOST_TILES_AT_ONCE, cuda_shared_limit() / bytes)) / WARP * WARP;
    mixed_fft_launch(tiles, {divide_up(tiles.line_count, tiles.tile_lines.value), threads, bytes}, stream);
}

/* Down into `matrices`, which are [bin of a strand][strand], and then across. */
void launch_strands(const fft_job &job, int height, void *matrices, cudaStream_t stream)
{
    int width = job.out.order.size / height;
    bins down = bins_down(job.out.order, height);
    fft_layout by_rows = fft_layout::packed(job.extent, down.count);
    by_rows.record_stride *= width;
    by_rows.cell_stride *= width;
    by_rows.item_stride = width;
    launch_tiles({job.extent, job.in, {sink(matrices, true), by_rows, down}}, strand::DOWN, height, width,
                 width, stream);
    fft_input across = {matrices, format_native(true), fft_layout::packed(job.extent, down.count * width)};
    launch_tiles({job.extent, across, job.out}, strand::ACROSS, width, height, down.count, stream);
}

void move_origin(fft_layout &layout, fft_extent first)
{
    layout.origin += first.records * layout.record_stride + first.cells * layout.cell_stride;
}

} // namespace

fft_job fft_job::part(fft_extent first, fft_extent count) const
{
    fft_job job = {count, in, out};
    move_origin(job.in.layout, first);
    move_origin(job.out.layout, first);
    job.in.layout.start += first.frames * in.layout.hop;
    if (out.sums) {
        job.out.rows.first -= first.frames;
        job.out.rows.count = count.frames;
    } else {
        job.out.layout.start += first.frames * out.layout.hop;
    }
    return job;
}

bool mixed_fft_fits(int64_t size)
{
    int64_t rest = size;
    for (int prime : {2, 3, 5, 7})
        while (rest % prime == 0)
            rest /= prime;
    return rest == 1 && size >= 8 && size <= MOST_MIXED_FFT_SIZE;
}

int64_t mixed_fft_scratch_bytes(bins order)
{
    int height = height_of(order);
    return height ? bins_down(order, height).count * (order.size / height) * int64_t(sizeof(float2)) : 0;
}

void mixed_fft(const fft_job &job, scratch room, cudaStream_t stream)
{
    bins order = job.out.order;
    int height = height_of(order);
    if (!height)
        return launch_tiles(job, strand::WHOLE, order.size, 1, 1, stream);
    for_each_part(job.extent, room.left / mixed_fft_scratch_bytes(order),
                  [&](fft_extent first, fft_extent count) {
                      launch_strands(job.part(first, count), height, room.next, stream);
                  });
}
