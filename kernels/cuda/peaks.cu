#include "kernels/cuda/launch.cuh"

extern "C" {
#include "kernels/stages/peaks.h"
}

namespace
{

constexpr int THREAD_CELLS = PEAKS_TILE / BLOCK_THREADS;
constexpr int MERGE_THREADS = 1024;
constexpr int LOADS = 16; /* that a thread has in flight while it looks for the one strongest cell */

/* Tile `number`, counted through all the searches of a call. */
struct tile_origin {
    int search, first, end;

    __device__ tile_origin(const peaks &shape, unsigned number) : search(int(number / unsigned(shape.tiles)))
    {
        int tile = int(number) - search * shape.tiles;
        first = tile * shape.tile;
        end = peaks_tile_end(&shape, tile);
    }
};

/* A block's list of keys. Every thread calls each of the functions on it, but for list_add(). */
extern __shared__ uint64_t listed[];
__shared__ int listed_count;

__device__ void list_cut(int count)
{
    if (threadIdx.x == 0)
        listed_count = count;
    __syncthreads();
}

__device__ void list_add(uint64_t key)
{
    listed[atomicAdd(&listed_count, 1)] = key;
}

/* With a thread for each key, that key's rank is the number of larger ones. */
__device__ void sort_by_counting(int count)
{
    bool has_key = int(threadIdx.x) < count;
    uint64_t key = has_key ? listed[threadIdx.x] : 0;
    int larger = 0;
    for (int i = 0; has_key && i < count; i++)
        larger += listed[i] > key;
    __syncthreads();
    if (has_key)
        listed[larger] = key;
    __syncthreads();
}

/* A bitonic sort in which every exchange puts the larger key first, so that any count will do. */
__device__ void sort_bitonic(int count)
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

/* Puts the list in descending order, and returns its length, up to `most`. */
__device__ int list_sort(int most)
{
    __syncthreads();
    int count = listed_count;
    if (count <= min(int(blockDim.x), BLOCK_THREADS))
        sort_by_counting(count);
    else
        sort_bitonic(count);
    return min(count, most);
}

__device__ void list_write(uint64_t *out, int kept, int count)
{
    for (int i = int(threadIdx.x); i < kept; i += int(blockDim.x))
        out[blockIdx.x * kept + i] = i < count ? listed[i] : 0;
}

/* A block owns a tile, and a thread up to THREAD_CELLS of its cells. Looking at a cell's neighbours costs far
 * more than reading it, so each thread first tries only its strongest cell. The peaks among those set a bar
 * that few other cells pass. */
__global__ void __launch_bounds__(BLOCK_THREADS, 4)
    maxima_kernel(const float *__restrict__ in, uint64_t *out, const __grid_constant__ peaks shape,
                  int item_cells)
{
    tile_origin at(shape, blockIdx.x);
    in += lattice_cell_of_items(shape.searches, item_cells, at.search);
    auto key_at = [&](int index) {
        int cell = lattice_cell(shape.cells, min(index, at.end - 1));
        return in[cell] > shape.threshold && index < at.end ? peaks_key(in[cell], cell) : 0;
    };
    auto try_key = [&](uint64_t key) {
        if (key && peaks_is_maximum(&shape, in, peaks_key_cell(key)))
            list_add(key);
    };
    list_cut(0);
    uint64_t strongest = 0;
    for (int index = at.first + int(threadIdx.x); index < at.end; index += 4 * int(blockDim.x))
        for (int i = 0; i < 4; i++)
            strongest = max(strongest, key_at(index + i * int(blockDim.x)));
    try_key(strongest);

    int count = list_sort(shape.kept);
    uint64_t bar = count == shape.kept ? listed[count - 1] : 0;
    list_cut(count);
    for (int index = at.first + int(threadIdx.x); strongest > bar && index < at.end; index += int(blockDim.x))
        if (uint64_t key = key_at(index); key > bar && key < strongest)
            try_key(key);
    list_write(out, shape.kept, list_sort(shape.kept));
}

/* The same for a count of 1, which needs no neighbours and no list. A warp owns a tile, and walks the lattice
 * without dividing. Memory limits it. */
__global__ void __launch_bounds__(BLOCK_THREADS, 4)
    strongest_kernel(const float *__restrict__ in, uint64_t *out, peaks shape, int item_cells, int tiles)
{
    int number = int(blockIdx.x * (BLOCK_THREADS / WARP) + threadIdx.x / WARP);
    int member = int(threadIdx.x % WARP);
    if (number >= tiles)
        return;
    tile_origin at(shape, number);
    lattice cells = shape.cells;
    in += lattice_cell_of_items(shape.searches, item_cells, at.search);
    int index = at.first + member, in_run = index % cells.run;
    unsigned cell = lattice_cell(cells, index);
    int advance = lattice_cell(cells, WARP), carry = cells.jump - cells.run * cells.step;
    int run_step = WARP % cells.run;
    float best = shape.threshold;
    int best_index = -1;
    for (; index < at.end; index += LOADS * WARP) {
        float values[LOADS];
#pragma unroll
        for (int i = 0; i < LOADS; i++) {
            values[i] = index + i * WARP < at.end ? in[cell] : -INFINITY;
            bool leaves_run = in_run >= cells.run - run_step;
            in_run += leaves_run ? run_step - cells.run : run_step;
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
    if (member == 0)
        out[number] = key;
}

/* A block owns a tile of keys. There are few, so the latency of the sort limits it. */
__global__ void __launch_bounds__(MERGE_THREADS)
    merge_kernel(const uint64_t *__restrict__ in, void *out, const __grid_constant__ peaks shape,
                 bool is_last)
{
    tile_origin at(shape, blockIdx.x);
    list_cut(0);
    for (int index = at.first + int(threadIdx.x); index < at.end; index += int(blockDim.x))
        if (uint64_t key = in[at.search * shape.entries + index])
            list_add(key);
    int count = list_sort(shape.kept);
    if (!is_last)
        return list_write(static_cast<uint64_t *>(out), shape.kept, count);
    int fields = 1 + shape.rank, floats = shape.kept * fields;
    for (int i = int(threadIdx.x); i < floats; i += int(blockDim.x))
        static_cast<float *>(out)[at.search * floats + i] =
            peaks_field(&shape, i / fields < count ? listed[i / fields] : 0, i % fields);
}

launch_shape one_block_a_tile(const stage_call &call, int thread_entries, int most_threads)
{
    const peaks *shape = peaks_of(call.stage);
    int threads = int(min64(round_up(divide_up(shape->tile, thread_entries), WARP), most_threads));
    return {peaks_searches(&call) * shape->tiles, threads, shape->tile * int(sizeof *listed)};
}

bool maxima_launch(const cuda_call *fused)
{
    const stage_call &call = fused->call;
    const peaks &shape = *peaks_of(call.stage);
    auto in = static_cast<const float *>(call.in);
    auto out = static_cast<uint64_t *>(call.out);
    launch_shape tiles = one_block_a_tile(call, THREAD_CELLS, BLOCK_THREADS);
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
    launch<merge_kernel>(one_block_a_tile(call, 1, MERGE_THREADS), fused->lane->stream,
                         static_cast<const uint64_t *>(call.in), call.out, *peaks_of(call.stage),
                         peaks_is_last(call.stage));
    return true;
}

} // namespace

const cuda_stage maxima_cuda = {maxima_launch, nullptr};
const cuda_stage merge_cuda = {merge_launch, nullptr};
