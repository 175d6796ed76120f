#include "kernels/cuda/frame.cuh"

extern "C" {
#include "kernels/stages/frame.h"
}

namespace
{

constexpr int VALUES_EACH = 8, TILE = VALUES_EACH * BLOCK_THREADS;

/* The items of all frames, one after another, are the rows of a matrix whose columns are cells. */
struct frame_matrix {
    cuda_source source;
    sink out;
    int64_t start, hop;
    divisor size, frames;
    int rows;
    int width_log2, tiles_across;

    /* The index in the source, or -1 for a zero. */
    __device__ int origin(int row, int cell) const
    {
        int frame = size.quotient(row), record = frames.quotient(frame);
        int64_t item = start + (frame - record * frames.value) * hop + (row - frame * size.value);
        bool is_inside = row < rows && cell < source.cells && uint64_t(item) < uint64_t(source.count);
        return is_inside ? (record * source.count + int(item)) * source.cells + cell : -1;
    }

    __device__ int destination(int row, int cell) const
    {
        return row + (size.quotient(row) * (source.cells - 1) + cell) * size.value;
    }
};

/* A block owns a tile, as a rule of 32 cells by 64 rows. It reads along the cells and writes along
 * the rows, through shared memory whose pitch is odd. Memory bandwidth limits it. */
__global__ void __launch_bounds__(BLOCK_THREADS) frame_kernel(const __grid_constant__ frame_matrix matrix)
{
    __shared__ float2 tile[TILE * 3 / 2];
    int width = 1 << matrix.width_log2, height = TILE >> matrix.width_log2, pitch = width | 1;
    int first_row = int(blockIdx.x / matrix.tiles_across) * height,
        first_cell = int(blockIdx.x % matrix.tiles_across) * width;

    with_reader(matrix.source, 0, 0, [&](auto read) {
        int row = int(threadIdx.x) >> matrix.width_log2, cell = int(threadIdx.x) & (width - 1);
        int rows_at_once = height / VALUES_EACH;
        float2 v[VALUES_EACH];
#pragma unroll
        for (int i = 0; i < VALUES_EACH; i++) {
            int index = matrix.origin(first_row + row + i * rows_at_once, first_cell + cell);
            v[i] = index < 0 ? float2{0, 0} : read[index];
        }
#pragma unroll
        for (int i = 0; i < VALUES_EACH; i++) {
            matrix.out.watch(v[i]);
            tile[(row + i * rows_at_once) * pitch + cell] = v[i];
        }
    });
    __syncthreads();
    matrix.out.with_writer([&](auto write) {
#pragma unroll
        for (int i = 0; i < VALUES_EACH; i++) {
            int at = i * BLOCK_THREADS + int(threadIdx.x);
            int row = at & (height - 1), cell = (at << matrix.width_log2) / TILE;
            if (first_row + row < matrix.rows && first_cell + cell < matrix.source.cells)
                write(matrix.destination(first_row + row, first_cell + cell), tile[row * pitch + cell]);
        }
    });
}

/* A warp's width of cells, or fewer if there are fewer; or more, where the rows would not fill the tile. */
int choose_width_log2(int rows, int cells)
{
    int64_t most = min64(cells, clamp64(TILE / rows, WARP, BLOCK_THREADS));
    int log2 = 0;
    while (1 << log2 < most)
        log2++;
    return log2;
}

bool frame_launch(const cuda_call *fused)
{
    const stage_call &call = fused->call;
    reach frames = call.stage->reach;
    frame_gather(fused->source, sink(*fused),
                 {frame_start(frames, call.out_range.first) - fused->source.first, frames.step,
                  frame_size(frames), range_count(call.out_range), call.records},
                 fused->lane->stream);
    return true;
}

unsigned frame_traits(const stage *)
{
    return TAKES_PACKED | TAKES_FINISH;
}

} // namespace

void frame_gather(const cuda_source &source, const sink &out, frame_set frames, cudaStream_t stream)
{
    int rows = int(frames.records * frames.count * frames.size),
        width_log2 = choose_width_log2(rows, source.cells);
    int tiles_across = int(divide_up(source.cells, 1 << width_log2));
    launch<frame_kernel>({divide_up(rows, TILE >> width_log2) * tiles_across}, stream,
                         frame_matrix{source, out, frames.start, frames.hop, divisor(frames.size),
                                      divisor(frames.count), rows, width_log2, tiles_across});
}

const cuda_stage frame_cuda = {frame_launch, frame_traits};
