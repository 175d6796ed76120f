#include "kernels/cuda/launch.cuh"

extern "C" {
#include "kernels/stages/peaks/peaks.h"
}

namespace
{

constexpr int MOST_THREADS = 512;
constexpr int LOADS = 16; /* that a lane has in flight while it looks for the one strongest cell */

/* Tile `number`, counted through all the searches of a call. */
struct tile_place {
    int search, first, end;

    __device__ tile_place(const peaks &shape, unsigned number) : search(int(number / unsigned(shape.tiles)))
    {
        int tile = int(number) - search * shape.tiles;
        first = tile * shape.tile;
        end = peaks_tile_end(&shape, tile);
    }
};

extern __shared__ uint64_t listed[];

/* A bitonic sort in which every exchange puts the larger key first, so that `count` need not be a power of 2.
 */
__device__ void sort_listed(int count)
{
    for (int size = 2; size < 2 * count; size *= 2) {
        for (int gap = size / 2; gap > 0; gap /= 2) {
            for (int pair = int(threadIdx.x), i; (i = 2 * pair - (pair & (gap - 1))) < count;
                 pair += int(blockDim.x)) {
                int j = 2 * gap == size ? i ^ (size - 1) : i + gap;
                if (j < count && listed[i] < listed[j]) {
                    uint64_t larger = listed[j];
                    listed[j] = listed[i];
                    listed[i] = larger;
                }
            }
            __syncthreads();
        }
    }
}

/* The block puts the tile's nonzero key_at(index) in `listed`, in descending order. Returns how many. */
template <class KeyAt>
__device__ int list_keys(tile_place at, KeyAt key_at)
{
    __shared__ int count;
    if (threadIdx.x == 0)
        count = 0;
    __syncthreads();
    for (int index = at.first + int(threadIdx.x); index < at.end; index += int(blockDim.x))
        if (uint64_t key = key_at(index))
            listed[atomicAdd(&count, 1)] = key;
    __syncthreads();
    sort_listed(count);
    return count;
}

__device__ void write_keys(uint64_t *out, int kept, int count)
{
    for (int i = int(threadIdx.x); i < kept; i += int(blockDim.x))
        out[blockIdx.x * kept + i] = i < count ? listed[i] : 0;
}

/* A block owns a tile. Only the cells above the threshold look at their neighbours, through the L1 cache.
 * Where those are few, memory limits it; where they are many, instruction issue does. */
__global__ void __launch_bounds__(MOST_THREADS)
    maxima_kernel(const float *__restrict__ in, uint64_t *out, const __grid_constant__ peaks shape,
                  int item_cells)
{
    tile_place at(shape, blockIdx.x);
    in += lattice_cell_of_items(shape.searches, item_cells, at.search);
    int count = list_keys(at, [&](int index) {
        int cell = lattice_cell(shape.cells, index);
        return in[cell] > shape.threshold && peaks_is_maximum(&shape, in, cell) ? peaks_key(in[cell], cell)
                                                                                : 0;
    });
    write_keys(out, shape.kept, count);
}

/* The same for a count of 1, which needs no neighbours and no list. A warp owns a tile, and walks the lattice
 * without dividing. Memory limits it. */
__global__ void strongest_kernel(const float *__restrict__ in, uint64_t *out, peaks shape, int item_cells,
                                 int tiles)
{
    int number = int(blockIdx.x * (BLOCK_THREADS / WARP) + threadIdx.x / WARP),
        lane = int(threadIdx.x % WARP);
    if (number >= tiles)
        return;
    tile_place at(shape, number);
    lattice cells = shape.cells;
    in += lattice_cell_of_items(shape.searches, item_cells, at.search);
    int index = at.first + lane, place = index % cells.run;
    unsigned cell = lattice_cell(cells, index);
    int advance = lattice_cell(cells, WARP), carry = cells.jump - cells.run * cells.step,
        places = WARP % cells.run;
    float best = shape.threshold;
    int best_index = -1;
    for (; index < at.end; index += LOADS * WARP) {
        float values[LOADS];
#pragma unroll
        for (int i = 0; i < LOADS; i++) {
            values[i] = index + i * WARP < at.end ? in[cell] : -INFINITY;
            bool leaves_run = place >= cells.run - places;
            place += leaves_run ? places - cells.run : places;
            cell += leaves_run ? advance + carry : advance;
        }
#pragma unroll
        for (int i = 0; i < LOADS; i++) {
            best_index = values[i] > best ? index + i * WARP : best_index;
            best = fmaxf(best, values[i]);
        }
    }
    uint64_t key = best_index < 0 ? 0 : peaks_key(best, lattice_cell(cells, best_index));
    for (int gap = WARP / 2; gap > 0; gap /= 2)
        key = max(key, __shfl_xor_sync(WHOLE_WARP, key, gap));
    if (lane == 0)
        out[number] = key;
}

/* A block owns a tile of keys. There are few, so the latency of the sort limits it. */
__global__ void __launch_bounds__(MOST_THREADS)
    merge_kernel(const uint64_t *__restrict__ in, void *out, const __grid_constant__ peaks shape,
                 bool is_last)
{
    tile_place at(shape, blockIdx.x);
    int count = list_keys(at, [&](int index) { return in[at.search * shape.entries + index]; });
    if (!is_last)
        return write_keys(static_cast<uint64_t *>(out), shape.kept, count);
    int fields = 1 + shape.rank, floats = shape.kept * fields;
    for (int i = int(threadIdx.x); i < floats; i += int(blockDim.x))
        static_cast<float *>(out)[at.search * floats + i] =
            peaks_field(&shape, i / fields < count ? listed[i / fields] : 0, i % fields);
}

/* A thread for each pair of entries, within what a block can have. */
launch_shape one_block_a_tile(const stage_call &call)
{
    const peaks *shape = peaks_of(call.stage);
    return {peaks_searches(&call) * shape->tiles,
            int(min64(round_up(divide_up(shape->tile, 2), WARP), MOST_THREADS)),
            shape->tile * int(sizeof *listed)};
}

bool maxima_launch(const cuda_call *fused)
{
    const stage_call &call = fused->call;
    const peaks &shape = *peaks_of(call.stage);
    auto in = static_cast<const float *>(call.in);
    auto out = static_cast<uint64_t *>(call.out);
    launch_shape tiles = one_block_a_tile(call);
    int item_cells = int(call.stage->in.cells);
    if (shape.count == 1)
        launch<strongest_kernel>(one_thread_each(tiles.blocks * WARP), fused->lane->stream, in, out, shape,
                                 item_cells, int(tiles.blocks));
    else
        launch<maxima_kernel>(tiles, fused->lane->stream, in, out, shape, item_cells);
    return true;
}

bool merge_launch(const cuda_call *fused)
{
    const stage_call &call = fused->call;
    launch<merge_kernel>(one_block_a_tile(call), fused->lane->stream, static_cast<const uint64_t *>(call.in),
                         call.out, *peaks_of(call.stage), peaks_is_last(call.stage));
    return true;
}

} // namespace

const cuda_stage maxima_cuda = {maxima_launch, nullptr};
const cuda_stage merge_cuda = {merge_launch, nullptr};
