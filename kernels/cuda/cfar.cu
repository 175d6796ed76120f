#include "kernels/cuda/launch.cuh"

extern "C" {
#include "kernels/stages/cfar.h"
}

namespace
{

constexpr int SLOTS = 8; /* consecutive rows of one column, which a thread sums at once */
constexpr int TILE_CELLS = 2 * SLOTS * BLOCK_THREADS;
constexpr int MOST_HEIGHT = 3 * CFAR_MOST_REACH; /* so that the rows and the sums fit in 64 KiB */

/* A cfar_row in half the space. */
struct alignas(8) tile_row {
    int cell;
    cfar_extent extent;
};

/* Tiles are `height` rows of the stack by 2^shift columns, and `strips` of them lie side by side. */
struct tiling {
    int height, shift, strips;
    int item_cells;
    int64_t stack;
};

/* A thread's share of a tile: in `column`, SLOTS rows in every `step`, from `first` to `end`. */
struct share {
    int column, first, step, end;
    float *side, *full;
    const tile_row *rows;
};

/* Adds the next `count` columns of each slot's row to its total. */
__device__ void add_columns(float (&total)[SLOTS], const float *__restrict__ in,
                            const unsigned (&starts)[SLOTS], line columns, int &index, int count)
{
#pragma unroll 1
    for (; count > 0; count -= CFAR_RUN) {
        float run[SLOTS] = {};
#pragma unroll 1
        for (int left = min(count, CFAR_RUN); left > 0; left--, index = line_next(columns, index))
            if (line_holds(columns, index))
                for (int s = 0; s < SLOTS; s++)
                    run[s] += __ldg(in + (starts[s] + index * columns.stride));
        for (int s = 0; s < SLOTS; s++)
            total[s] += run[s];
    }
}

__device__ void sum_along_rows(const share &at, cfar_axis axis, const float *__restrict__ in)
{
    int first_index = line_wrap(axis.line, at.column - cfar_reach(axis));
#pragma unroll 1
    for (int row = at.first; row < at.end; row += at.step) {
        unsigned starts[SLOTS];
        for (int s = 0; s < SLOTS; s++)
            starts[s] = max(at.rows[row + s].cell, 0);
        float side[SLOTS] = {}, guard[SLOTS] = {};
        int index = first_index;
        add_columns(side, in, starts, axis.line, index, axis.train);
        add_columns(guard, in, starts, axis.line, index, 2 * axis.guard + 1);
        add_columns(side, in, starts, axis.line, index, axis.train);
        for (int s = 0; s < SLOTS; s++) {
            bool exists = at.rows[row + s].cell >= 0;
            at.side[row + s] = exists ? side[s] : 0;
            at.full[row + s] = exists ? side[s] + guard[s] : 0;
        }
    }
}

/* total[s] += sums[s] + ... + sums[s + count - 1]. Four terms at a time, the slots share their loads and
 * pairs. */
__device__ void add_rows(float (&total)[SLOTS], const float *sums, int count)
{
#pragma unroll 1
    for (; count > 0; count -= CFAR_RUN) {
        float run[SLOTS] = {};
        int left = min(count, CFAR_RUN);
#pragma unroll 1
        for (; left >= 4; left -= 4, sums += 4)
            for (int s = 0; s < SLOTS; s++)
                run[s] += (sums[s] + sums[s + 1]) + (sums[s + 2] + sums[s + 3]);
#pragma unroll 1
        for (; left > 0; left--, sums++)
            for (int s = 0; s < SLOTS; s++)
                run[s] += sums[s];
        for (int s = 0; s < SLOTS; s++)
            total[s] += run[s];
    }
}

__device__ void finish_rows(const share &at, const cfar &box, const float *__restrict__ in, float *out)
{
    int reach = cfar_reach(box.rows), guard = box.rows.guard, end = at.end - reach;
    unsigned offset = at.column * box.columns.line.stride;
    cfar_extent column = cfar_extent_at(box.columns, at.column);
#pragma unroll 1
    for (int row = at.first + reach; row < end; row += at.step) {
        float values[SLOTS], sum[SLOTS] = {};
        for (int s = 0; s < SLOTS; s++)
            values[s] = __ldg(in + (offset + max(at.rows[row + s].cell, 0)));
        add_rows(sum, at.full + row - reach, box.rows.train);
        add_rows(sum, at.side + row - guard, 2 * guard + 1);
        add_rows(sum, at.full + row + guard + 1, box.rows.train);
        for (int s = 0; s < SLOTS; s++) {
            tile_row of = at.rows[row + s];
            float ratio = __fdividef(values[s], sum[s]) * cfar_training_cells(of.extent, column);
            if (row + s < end && of.extent.box > 0)
                out[offset + of.cell] = sum[s] == 0 ? 0 : ratio;
        }
    }
}

/* A block owns a tile. The sums along rows read through the L1 cache, so the box may be of any width. They go
 * to shared memory a column at a time, with an odd pitch, for the sums down columns. A thread's last slots
 * may lie past the tile; they read spare room, and are dropped. The latency of the reads limits it, and
 * a fifth block on a multiprocessor would leave too little cache and too few registers for them. */
__global__ void __launch_bounds__(BLOCK_THREADS, 4)
    cfar_kernel(const float *__restrict__ in, float *out, cfar box, tiling tiles)
{
    __shared__ float side[TILE_CELLS + BLOCK_THREADS + SLOTS], full[TILE_CELLS + BLOCK_THREADS + SLOTS];
    extern __shared__ tile_row rows[];
    int64_t top = int64_t(blockIdx.x / tiles.strips) * (tiles.height - 2 * cfar_reach(box.rows));
    int height = int(min64(tiles.height, tiles.stack - top));
#pragma unroll 1
    for (int r = int(threadIdx.x); r < height + SLOTS; r += BLOCK_THREADS) {
        cfar_row row = r < height ? cfar_row_at(&box, tiles.item_cells, top + r) : cfar_row{-1};
        rows[r] = {int(row.cell), row.extent};
    }
    int across = int(threadIdx.x % (1U << tiles.shift)), origin = across * (tiles.height + 1);
    int column = int(blockIdx.x % tiles.strips << tiles.shift) + across;
    share at = {column,
                int(threadIdx.x >> tiles.shift) * SLOTS,
                (BLOCK_THREADS >> tiles.shift) * SLOTS,
                column < box.columns.line.length ? height : 0,
                side + origin,
                full + origin,
                rows};
    __syncthreads();
    sum_along_rows(at, box.columns, in);
    __syncthreads();
    finish_rows(at, box, in, out);
}

/* The widest tile that the rows fill, and of which at most a quarter is shared with the next. */
tiling choose_tiling(const stage_call &call, int columns, int halo)
{
    int shift = 0;
    while (1 << shift < min64(columns, BLOCK_THREADS) && TILE_CELLS >> (shift + 1) >= 4 * halo)
        shift++;
    return {int(min64(TILE_CELLS >> shift, MOST_HEIGHT)), shift, int(divide_up(columns, 1 << shift)),
            int(call.stage->in.cells), cfar_stack_height(&call)};
}

bool cfar_launch(const cuda_call *fused)
{
    const stage_call &call = fused->call;
    cfar box = *cfar_of(call.stage);
    int halo = 2 * cfar_reach(box.rows);
    tiling tiles = choose_tiling(call, box.columns.line.length, halo);
    launch_shape shape = {divide_up(tiles.stack - halo, tiles.height - halo) * tiles.strips, BLOCK_THREADS,
                          (tiles.height + SLOTS) * int(sizeof(tile_row))};
    launch<cfar_kernel>(shape, fused->lane->stream, static_cast<const float *>(call.in),
                        static_cast<float *>(call.out), box, tiles);
    return true;
}

} // namespace

const cuda_stage cfar_cuda = {cfar_launch, nullptr};
