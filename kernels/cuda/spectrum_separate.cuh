/* Separates interleaved signals, for kernels that read along time. The samples keep their format. */
#pragma once

#include <type_traits>

#include "kernels/cuda/launch.cuh"

constexpr int SEPARATED_EACH = 16, SEPARATED_TILE = SEPARATED_EACH * BLOCK_THREADS;

/* to[cell][item] = from[item][cell]. A block passes a tile of 2^log2_width cells through shared memory, so
 * that both its loads and its stores coalesce. Memory limits it. */
template <class Raw>
__global__ void __launch_bounds__(BLOCK_THREADS)
    separate_kernel(const Raw *__restrict__ from, Raw *to, int items, int cells, int log2_width)
{
    __shared__ decltype(+Raw{}) tile[SEPARATED_TILE + WARP]; /* at least a bank for each */
    int width = 1 << log2_width, height = SEPARATED_TILE >> log2_width, pitch = height + (WARP >> log2_width);
    unsigned across = unsigned(cells + width - 1) >> log2_width;
    int first_cell = int(blockIdx.x % across) * width, first_item = int(blockIdx.x / across) * height;
    int cells_left = cells - first_cell, items_left = items - first_item;

    int cell = threadIdx.x & (width - 1), item = threadIdx.x >> log2_width,
        step = BLOCK_THREADS >> log2_width;
    from += (first_item + item) * cells + first_cell + cell;
    Raw raw[SEPARATED_EACH];
#pragma unroll
    for (int i = 0; i < SEPARATED_EACH; i++)
        raw[i] = cell < cells_left && item + i * step < items_left ? from[i * step * cells] : 0;
#pragma unroll
    for (int i = 0; i < SEPARATED_EACH; i++)
        tile[cell * pitch + item + i * step] = raw[i];
    __syncthreads();

    /* A warp stores a stretch of one cell at a time, and no cell has fewer than RUN of those. */
    constexpr int RUN = SEPARATED_TILE / WARP / WARP;
#pragma unroll
    for (int i = 0; i < SEPARATED_EACH; i += RUN) {
        int at = (threadIdx.x / WARP * SEPARATED_EACH + i) * WARP + threadIdx.x % WARP;
        cell = (at << log2_width) / unsigned(SEPARATED_TILE);
        item = at & (height - 1);
        Raw *run = to + (first_cell + cell) * int64_t(items) + first_item + item;
#pragma unroll
        for (int k = 0; k < RUN; k++)
            if (cell < cells_left && item + k * WARP < items_left)
                run[k * WARP] = Raw(tile[cell * pitch + item + k * WARP]);
    }
}

/* Gives a source of one cell at `to`, whose record cell * records + record is that cell of that record. */
inline cuda_source separate(cuda_source source, int records, void *to, cudaStream_t stream)
{
    int items = records * source.count, log2_width = 1;
    while (1 << log2_width < min64(source.cells, WARP))
        log2_width++;
    launch_shape grid = {divide_up(source.cells, 1 << log2_width) *
                         divide_up(items, SEPARATED_TILE >> log2_width)};
    auto copy = [&](auto *raw) {
        using Raw = std::remove_pointer_t<decltype(raw)>;
        launch<separate_kernel<Raw>>(grid, stream, static_cast<const Raw *>(source.data), raw, items,
                                     source.cells, log2_width);
    };
    switch (format_sample_bytes(source.format)) {
    case 1:
        copy(static_cast<uint8_t *>(to));
        break;
    case 2:
        copy(static_cast<uint16_t *>(to));
        break;
    case 4:
        copy(static_cast<uint32_t *>(to));
        break;
    default:
        copy(static_cast<uint64_t *>(to));
    }
    source.data = to;
    source.cells = 1;
    return source;
}
