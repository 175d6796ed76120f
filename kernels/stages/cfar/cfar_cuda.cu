#include "kernels/cuda/launch.cuh"

extern "C" {
#include "kernels/stages/cfar/cfar.h"
}

namespace
{

constexpr int SLOTS = 4; /* cells that a thread sums at once, BLOCK_THREADS apart and so in one column */
constexpr int PASS = SLOTS * BLOCK_THREADS;
constexpr int TILE_CELLS = 3 * PASS;
static_assert(TILE_CELLS > 2 * CFAR_MOST_REACH, "a tile of one column has room for the tallest box");

/* A cfar_row in half the space. */
struct alignas(8) tile_row {
    int cell;
    cfar_extent extent;
};

/* `height` rows of the stack, from `top`, by 2^shift columns. */
struct tile {
    int shift, height, column; /* the last is this thread's */
    float *side, *full;
    tile_row *rows;

    __device__ int row_of(int cell, int slot) const
    {
        return (cell + slot * BLOCK_THREADS) >> shift;
    }
};

/* Calls add_next(run) `count` times, and adds the runs to `total`. */
template <class AddNext>
__device__ void add_terms(float (&total)[SLOTS], int count, AddNext add_next)
{
#pragma unroll 1
    for (; count > 0; count -= CFAR_RUN) {
        float run[SLOTS] = {};
#pragma unroll 2
        for (int left = min(count, CFAR_RUN); left > 0; left--)
            add_next(run);
        for (int s = 0; s < SLOTS; s++)
            total[s] += run[s];
    }
}

__device__ void sum_along_rows(const tile &at, cfar_axis axis, const float *__restrict__ in)
{
    int first = line_wrap(axis.line, at.column - cfar_reach(axis));
    for (int cell = int(threadIdx.x); cell < at.height << at.shift; cell += PASS) {
        int starts[SLOTS], index = first;
        for (int s = 0; s < SLOTS; s++)
            starts[s] = at.rows[at.row_of(cell, s)].cell;
        auto add_next = [&](float(&run)[SLOTS]) {
            bool exists = line_holds(axis.line, index);
            for (int s = 0; s < SLOTS; s++)
                run[s] += exists && starts[s] >= 0 ? __ldg(in + (starts[s] + index * axis.line.stride)) : 0;
            index = line_next(axis.line, index);
        };
        float side[SLOTS] = {}, guard[SLOTS] = {};
        add_terms(side, axis.train, add_next);
        add_terms(guard, 2 * axis.guard + 1, add_next);
        add_terms(side, axis.train, add_next);
        for (int s = 0; s < SLOTS; s++) {
            at.side[cell + s * BLOCK_THREADS] = side[s];
            at.full[cell + s * BLOCK_THREADS] = side[s] + guard[s];
        }
    }
}

__device__ void finish_rows(const tile &at, const cfar &box, const float *__restrict__ in, float *out)
{
    int reach = cfar_reach(box.rows), outputs = at.height - 2 * reach;
    cfar_extent column = cfar_extent_at(box.columns, at.column);
    for (int cell = int(threadIdx.x); cell < outputs << at.shift; cell += PASS) {
        float sum[SLOTS] = {};
        int next = cell;
        auto add_rows = [&](const float *sums, int count) {
            add_terms(sum, count, [&](float(&run)[SLOTS]) {
                for (int s = 0; s < SLOTS; s++)
                    run[s] += sums[next + s * BLOCK_THREADS];
                next += 1 << at.shift;
            });
        };
        add_rows(at.full, box.rows.train);
        add_rows(at.side, 2 * box.rows.guard + 1);
        add_rows(at.full, box.rows.train);
        for (int s = 0; s < SLOTS && at.row_of(cell, s) < outputs; s++) {
            tile_row row = at.rows[reach + at.row_of(cell, s)];
            int index = row.cell + at.column * box.columns.line.stride;
            if (row.extent.box > 0)
                out[index] = cfar_ratio(__ldg(in + index), sum[s], row.extent, column);
        }
    }
}

/* A block owns a tile, and a thread one column of it. The sums along rows read through the L1 cache, so the
 * box may be of any width, and go to shared memory for the sums down columns. Instruction issue limits it. */
__global__ void __launch_bounds__(BLOCK_THREADS)
    cfar_kernel(const float *__restrict__ in, float *out, cfar box, int item_cells, int64_t stack, int shift,
                int strips)
{
    /* The slots past a tile's last output read up to a pass beyond `full`, and are dropped. */
    __shared__ float sums[2 * TILE_CELLS + PASS];
    extern __shared__ tile_row rows[];
    int most = TILE_CELLS >> shift;
    int64_t top = int64_t(blockIdx.x / strips) * (most - 2 * cfar_reach(box.rows));
    int column = int((blockIdx.x % strips << shift) + threadIdx.x % (1U << shift));
    tile at = {shift, int(min64(most, stack - top)), column, sums, sums + TILE_CELLS, rows};
    for (int r = int(threadIdx.x); r < most; r += BLOCK_THREADS) {
        cfar_row row = r < at.height ? cfar_row_at(&box, item_cells, top + r) : cfar_row{-1};
        rows[r] = {int(row.cell), row.extent};
    }
    bool has_column = column < box.columns.line.length;
    __syncthreads();
    if (has_column)
        sum_along_rows(at, box.columns, in);
    __syncthreads();
    if (has_column)
        finish_rows(at, box, in, out);
}

/* The widest tile that the rows fill, and of which at most a quarter is shared with the next. */
int choose_shift(int columns, int halo)
{
    int shift = 0;
    while (1 << shift < min64(columns, BLOCK_THREADS) && TILE_CELLS >> (shift + 1) >= 4 * halo)
        shift++;
    return shift;
}

bool cfar_launch(const cuda_call *fused)
{
    const stage_call &call = fused->call;
    cfar box = *cfar_of(call.stage);
    int halo = 2 * cfar_reach(box.rows), shift = choose_shift(box.columns.line.length, halo);
    int height = TILE_CELLS >> shift, strips = int(divide_up(box.columns.line.length, 1 << shift));
    int64_t stack = cfar_stack_height(&call);
    launch<cfar_kernel>(
        {divide_up(stack - halo, height - halo) * strips, BLOCK_THREADS, height * int(sizeof(tile_row))},
        fused->lane->stream, static_cast<const float *>(call.in), static_cast<float *>(call.out), box,
        int(call.stage->in.cells), stack, shift, strips);
    return true;
}

} // namespace

const cuda_stage cfar_cuda = {cfar_launch, nullptr};
