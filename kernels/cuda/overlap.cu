#include "kernels/cuda/ends.cuh"

extern "C" {
#include "kernels/stages/overlap.h"
}

namespace
{

constexpr int CELLS_EACH = 4; /* so that a thread has several loads under way */

struct overlap_divisors {
    divisor outputs, cells, inner, hop; /* `inner` is in cells */
};

/* A thread owns a few cells of the output, and goes back through their frames together. Memory limits it. */
template <class Value>
__global__ void overlap_kernel(const __grid_constant__ overlap_call frames, Value *out, overlap_divisors by,
                               int total)
{
    constexpr int PARTS = sizeof(Value) / sizeof(float);
    const overlap &shape = frames.shape;
    const Value *in = reinterpret_cast<const Value *>(frames.in);
    int first = int(blockIdx.x * CELLS_EACH * BLOCK_THREADS + threadIdx.x),
        item_cells = frames.item_floats / PARTS;
    int latest[CELLS_EACH], indices[CELLS_EACH];
    unsigned places[CELLS_EACH]; /* these may wrap, at frames that do not exist */
#pragma unroll
    for (int i = 0; i < CELLS_EACH; i++) {
        position at(min(first + i * BLOCK_THREADS, total - 1), by.outputs, by.cells);
        int n = frames.first + at.step;
        latest[i] = by.hop.quotient(n);
        indices[i] = n - latest[i] * shape.hop;
        places[i] = unsigned(at.record * frames.frames + latest[i]) * item_cells + at.cell +
                    (by.inner.quotient(at.cell) * (shape.length - 1) + indices[i]) * by.inner.value;
    }
    Value sums[CELLS_EACH] = {};
    float weights[CELLS_EACH] = {};
    unsigned step = shape.hop * by.inner.value - item_cells;
    for (int back = 0; back * shape.hop < shape.size; back++) {
        Value values[CELLS_EACH];
        float gains[CELLS_EACH];
#pragma unroll
        for (int i = 0; i < CELLS_EACH; i++) {
            int j = indices[i] + back * shape.hop;
            bool exists = j < shape.size && unsigned(latest[i] - back) < unsigned(frames.frames);
            values[i] = exists ? __ldg(in + (places[i] + back * step)) : Value{};
            gains[i] = exists && shape.is_windowed ? __ldg(frames.window + j) : 0;
        }
#pragma unroll
        for (int i = 0; i < CELLS_EACH; i++) {
            sums[i] = shape.is_windowed ? multiply_add(gains[i], values[i], sums[i]) : values[i];
            weights[i] = fmaf(gains[i], gains[i], weights[i]);
        }
    }
#pragma unroll
    for (int i = 0; i < CELLS_EACH; i++)
        if (first + i * BLOCK_THREADS < total)
            out[first + i * BLOCK_THREADS] =
                (shape.is_windowed ? overlap_scale(&shape, weights[i]) : 1) * sums[i];
}

template <class Value>
void launch_for(const cuda_call &fused)
{
    constexpr int PARTS = sizeof(Value) / sizeof(float);
    const stage_call &call = fused.call;
    overlap_call frames = overlap_call_of(&call);
    int total = int(call.records * frames.outputs * call.stage->out.cells);
    overlap_divisors by = {divisor(frames.outputs), divisor(call.stage->out.cells),
                           divisor(frames.shape.inner / PARTS), divisor(frames.shape.hop)};
    launch<overlap_kernel<Value>>(one_thread_each(divide_up(total, CELLS_EACH)), fused.lane->stream, frames,
                                  static_cast<Value *>(call.out), by, total);
}

bool overlap_launch(const cuda_call *fused)
{
    (fused->call.stage->in.format.is_complex ? launch_for<float2> : launch_for<float>)(*fused);
    return true;
}

} // namespace

const cuda_stage overlap_cuda = {overlap_launch, nullptr};
