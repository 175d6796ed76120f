#include "kernels/cuda/ends.cuh"

extern "C" {
#include "kernels/stages/delay_sum.h"
}

namespace
{

constexpr int ITEMS_EACH = 8, TILE_ITEMS = WARP * ITEMS_EACH;
constexpr int TILE_FLOATS = 16; /* neighbouring beams mostly read the same lines of the cache */

/* [record][item][float] to [record][float][item]. A block turns a square of a warp's width. */
__global__ void rows_kernel(const float *__restrict__ in, float *rows, int items, int floats)
{
    __shared__ float square[WARP][WARP + 1];
    position at(int(blockIdx.x), int(divide_up(items, WARP)), int(divide_up(floats, WARP)));
    int lane = int(threadIdx.x % WARP), item = at.step * WARP, first = at.cell * WARP;
    in += at.record * items * floats;
    rows += at.record * items * floats;
    for (int i = int(threadIdx.x / WARP); i < WARP; i += BLOCK_THREADS / WARP)
        if (item + i < items && first + lane < floats)
            square[i][lane] = in[(item + i) * floats + first + lane];
    __syncthreads();
    for (int i = int(threadIdx.x / WARP); i < WARP; i += BLOCK_THREADS / WARP)
        if (item + lane < items && first + i < floats)
            rows[(first + i) * items + item + lane] = square[lane][i];
}

struct delay_sum_job {
    delay_sum shape;
    const int32_t *starts;
    const float *weights;
    int origin, inputs, outputs;
    int in_floats, out_floats;
};

/* Adds what a warp's items read of one row, from `start` on. */
__device__ inline void add_run(const float *row, int start, int inputs, float weight, float *sums)
{
    int own = start + int(threadIdx.x % WARP);
    if (start >= 0 && start + TILE_ITEMS <= inputs) {
#pragma unroll
        for (int i = 0; i < ITEMS_EACH; i++)
            sums[i] = fmaf(weight, __ldg(row + own + i * WARP), sums[i]);
        return;
    }
#pragma unroll
    for (int i = 0; i < ITEMS_EACH; i++)
        if (unsigned(own + i * WARP) < unsigned(inputs))
            sums[i] = fmaf(weight, __ldg(row + own + i * WARP), sums[i]);
}

/* A warp owns one float of a tile of items. The first cache's bandwidth limits it, at a load for each term.
 */
template <bool IsWeighted>
__global__ void __launch_bounds__(TILE_FLOATS *WARP)
    delay_sum_kernel(const __grid_constant__ delay_sum_job job, const float *rows, float *out)
{
    __shared__ float tile[TILE_FLOATS][TILE_ITEMS + 2];
    const delay_sum &shape = job.shape;
    position at(int(blockIdx.x), int(divide_up(job.outputs, TILE_ITEMS)),
                int(divide_up(job.out_floats, TILE_FLOATS)));
    int warp = int(threadIdx.x / WARP), item = at.step * TILE_ITEMS, first = at.cell * TILE_FLOATS;
    if (first + warp < job.out_floats) {
        const float *row =
            rows + (at.record * job.in_floats + delay_sum_source(&shape, first + warp)) * job.inputs;
        int term = delay_sum_first_term(&shape, first + warp);
        float sums[ITEMS_EACH] = {};
#pragma unroll 2
        for (int end = term + shape.elements; term < end; term++, row += shape.inner * job.inputs) {
            int start = job.origin + item + __ldg(job.starts + term);
            for (int tap = 0; tap < (IsWeighted ? shape.taps : 1); tap++)
                add_run(row, start + tap, job.inputs,
                        IsWeighted ? __ldg(job.weights + term * shape.taps + tap) : 1, sums);
        }
#pragma unroll
        for (int i = 0; i < ITEMS_EACH; i++)
            tile[warp][threadIdx.x % WARP + i * WARP] = sums[i];
    }
    __syncthreads();
    int own = int(threadIdx.x % TILE_FLOATS);
    for (int i = int(threadIdx.x / TILE_FLOATS); i < TILE_ITEMS; i += WARP)
        if (item + i < job.outputs && first + own < job.out_floats)
            out[(at.record * job.outputs + item + i) * job.out_floats + first + own] = tile[own][i];
}

bool delay_sum_launch(const cuda_call *fused)
{
    const stage_call &call = fused->call;
    const delay_sum &shape = *delay_sum_of(call.stage);
    delay_sum_job job = {shape,
                         reinterpret_cast<const int32_t *>(call.tables + shape.starts),
                         reinterpret_cast<const float *>(call.tables + shape.weights),
                         int(clamp64(delay_sum_origin(&call), -GIB, GIB)),
                         int(range_count(call.in_range)),
                         int(range_count(call.out_range)),
                         int(item_floats(call.stage->in)),
                         int(item_floats(call.stage->out))};
    cudaStream_t stream = fused->lane->stream;
    float *rows = reinterpret_cast<float *>(fused->lane->scratch), *out = static_cast<float *>(call.out);
    if (job.inputs > 0)
        launch<rows_kernel>({call.records * divide_up(job.inputs, WARP) * divide_up(job.in_floats, WARP)},
                            stream, static_cast<const float *>(call.in), rows, job.inputs, job.in_floats);
    launch_shape tiles = {call.records * divide_up(job.outputs, TILE_ITEMS) *
                              divide_up(job.out_floats, TILE_FLOATS),
                          TILE_FLOATS * WARP};
    if (shape.taps > 1)
        launch<delay_sum_kernel<true>>(tiles, stream, job, rows, out);
    else
        launch<delay_sum_kernel<false>>(tiles, stream, job, rows, out);
    return true;
}

} // namespace

const cuda_stage delay_sum_cuda = {delay_sum_launch, nullptr};
