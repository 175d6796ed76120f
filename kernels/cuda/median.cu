#include "kernels/cuda/short_windows.cuh"

extern "C" {
#include "kernels/stages/median.h"
}

namespace
{

constexpr int VALUES_EACH = 16;  /* of a window, for each thread that shares it, if it is short enough */
constexpr int WINDOWS_EACH = 31; /* odd, so that neighbouring threads' keys lie in different banks */
constexpr int TILE_WINDOWS = WARP * WINDOWS_EACH;

/* `sharers` threads own a window, and add up their counts in shared memory. They are neighbours if its values
 * are. The cache's bandwidth limits it, since each bit takes a pass over the values. */
__global__ void median_kernel(window_call arrays, int size, int sharers, int count)
{
    __shared__ int counts[2][BLOCK_THREADS];
    __shared__ median_survey surveys[BLOCK_THREADS];
    int thread = int(threadIdx.x), windows = BLOCK_THREADS / sharers, stride = arrays.in.item_stride;
    int own = stride == 1 ? thread / sharers : thread % windows;
    int sharer = stride == 1 ? thread % sharers : thread / windows, index = int(blockIdx.x) * windows + own;
    position at(min(index, count - 1), arrays.out.count, arrays.columns);
    const float *values = strip_column(arrays.in, at.record, at.cell) + at.step * size * stride;
    counts[0][thread] = counts[1][thread] = 0;
    surveys[thread] = {};
    __syncthreads();

    uint32_t middle = 0;
    int earlier[2] = {}; /* the two counters take turns, and are never reset */
#pragma unroll 2
    for (int bit = KEY_BITS - 1; bit >= 0; bit--) {
        uint32_t guess = middle | 1U << bit;
        int below = 0;
#pragma unroll 4
        for (int i = sharer; i < size; i += sharers)
            below += median_key(__ldg(values + i * stride)) < guess;
        atomicAdd(&counts[bit % 2][own], below);
        __syncthreads();
        below = int(unsigned(counts[bit % 2][own]) - unsigned(earlier[bit % 2]));
        earlier[bit % 2] = counts[bit % 2][own];
        middle = below <= size / 2 ? guess : middle;
    }

    median_survey survey = {};
    for (int i = sharer; i < size; i += sharers)
        median_note(&survey, middle, median_key(__ldg(values + i * stride)));
    atomicAdd(&surveys[own].below, survey.below);
    atomicMax(&surveys[own].next_down, survey.next_down);
    atomicMax(&surveys[own].greatest, survey.greatest);
    __syncthreads();
    if (sharer == 0 && index < count)
        arrays.out.data[index] = median_of(surveys[own], middle, size);
}

bool median_launch(const cuda_call *fused)
{
    window_call arrays = windows_call(&fused->call);
    int size = windows_of(fused->call.stage)->size, count = arrays.lines * arrays.out.count * arrays.columns;
    int sharers = 1;
    while (sharers * VALUES_EACH < size && 2 * sharers * min64(arrays.columns, 8) <= BLOCK_THREADS)
        sharers *= 2;
    launch<median_kernel>({divide_up(count, BLOCK_THREADS / sharers)}, fused->lane->stream, arrays, size,
                          sharers, count);
    return true;
}

/* A block is one warp, and owns a tile of one column's windows, whose keys it stages. Each thread slides over
 * some of them. The issue of instructions limits it. */
__global__ void moving_median_kernel(window_call arrays, int size, int tiles)
{
    extern __shared__ uint32_t keys[];
    const strip &in = arrays.in, &out = arrays.out;
    position at(int(blockIdx.x), tiles, arrays.columns);
    int first = at.step * TILE_WINDOWS, count = min(TILE_WINDOWS, out.count - first);
    int start = int(out.first - in.first) - size + 1 + first;
    const float *column = strip_column(in, at.record, at.cell);
#pragma unroll 8
    for (int i = int(threadIdx.x); i < count + size - 1; i += WARP)
        keys[i] = median_key(strip_read(in, column, start + i));
    __syncwarp();
    if (int own = int(threadIdx.x) * WINDOWS_EACH; own < count)
        median_slide(keys + own, size, min(WINDOWS_EACH, count - own),
                     strip_column(out, at.record, at.cell) + (first + own) * out.item_stride,
                     out.item_stride);
}

bool moving_median_launch(const cuda_call *fused)
{
    if (short_windows_fit(fused->call.stage)) {
        short_windows_launch(*fused);
        return true;
    }
    window_call arrays = windows_call(&fused->call);
    int size = windows_of(fused->call.stage)->size, tiles = int(divide_up(arrays.out.count, TILE_WINDOWS));
    launch<moving_median_kernel>(
        {int64_t(arrays.lines) * tiles * arrays.columns, WARP, (TILE_WINDOWS + size) * int(sizeof(uint32_t))},
        fused->lane->stream, arrays, size, tiles);
    return true;
}

} // namespace

const cuda_stage median_cuda = {median_launch, nullptr};
const cuda_stage moving_median_cuda = {moving_median_launch, short_windows_traits};
