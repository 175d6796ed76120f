#include "kernels/cuda/short_windows.cuh"

extern "C" {
#include "kernels/stages/moving.h"
}

namespace
{

/* A thread owns one total. Memory limits it. */
template <reduce_op Op>
__global__ void totals_kernel(const __grid_constant__ moving_level level, divisor totals, divisor columns,
                              int count)
{
    if (int index = thread_index(); index < count) {
        position at(index, totals, columns);
        moving_total(Op, &level, at.record, at.cell, at.step);
    }
}

/* A thread owns one run of one column. If a run's results lie side by side, threads trade them first, so
 * that each store of a warp fills whole sectors. */
template <reduce_op Op>
__global__ void runs_kernel(const __grid_constant__ moving_level level, divisor runs, divisor columns,
                            int count)
{
    __shared__ float traded[BLOCK_THREADS][MOVING_RUN + 1];
    const strip &out = level.arrays.out;
    position at(min(thread_index(), count - 1), runs, columns);
    float results[MOVING_RUN];
    moving_run(Op, &level, at.record, at.cell, at.step, results);
    int origin = at.record * out.line_stride + at.cell, place = moving_place(&level, at.step);
    auto store = [&](int column, int item, float value) {
        if (unsigned(item) < unsigned(out.count))
            out.data[column + item * out.item_stride] = Op == REDUCE_SUM ? value / level.divisor : value;
    };
    if (out.item_stride >= MOVING_RUN) {
#pragma unroll
        for (int i = 0; i < MOVING_RUN; i++)
            store(origin, place + i, results[i]);
        return;
    }
#pragma unroll
    for (int i = 0; i < MOVING_RUN; i++)
        traded[threadIdx.x][i] = results[i];
    __syncwarp();
    int lane = int(threadIdx.x % WARP), item = lane % MOVING_RUN;
#pragma unroll
    for (int i = 0; i < MOVING_RUN; i++) {
        int owner = i * (WARP / MOVING_RUN) + lane / MOVING_RUN;
        store(__shfl_sync(WHOLE_WARP, origin, owner), __shfl_sync(WHOLE_WARP, place, owner) + item,
              traded[threadIdx.x - lane + owner][item]);
    }
}

template <auto Kernel>
void launch_level(void *stream, const moving_level *level, int steps)
{
    int count = level->arrays.lines * steps * level->arrays.columns;
    launch<Kernel>(one_thread_each(count), static_cast<cudaStream_t>(stream), *level, divisor(steps),
                   divisor(level->arrays.columns), count);
}

template <reduce_op Op>
moving_device device_for(const cuda_lane *lane)
{
    return {lane->stream, reinterpret_cast<float *>(lane->scratch),
            lane->array_bytes / int64_t(sizeof(float)),
            [](void *stream, const moving_level *level) {
                launch_level<totals_kernel<Op>>(stream, level, level->totals.count);
            },
            [](void *stream, const moving_level *level) {
                launch_level<runs_kernel<Op>>(stream, level, level->runs);
            }};
}

bool moving_launch(const cuda_call *fused)
{
    if (short_windows_fit(fused->call.stage)) {
        short_windows_launch(*fused);
        return true;
    }
    reduce_op op = reinterpret_cast<const moving *>(fused->call.stage->parameters)->op;
    moving_device device = op == REDUCE_MAX   ? device_for<REDUCE_MAX>(fused->lane)
                           : op == REDUCE_MIN ? device_for<REDUCE_MIN>(fused->lane)
                                              : device_for<REDUCE_SUM>(fused->lane);
    moving_run_levels(&fused->call, &device);
    return true;
}

} // namespace

const cuda_stage moving_cuda = {moving_launch, short_windows_traits};
