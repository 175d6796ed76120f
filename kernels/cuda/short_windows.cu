#include "kernels/cuda/short_windows.cuh"

extern "C" {
#include "kernels/stages/moving.h"
}

namespace
{

constexpr int MOST_SIZE = 40, MOST_MEDIAN_SIZE = 15;
constexpr int FLOATS_EACH = 8, TILE_FLOATS = FLOATS_EACH * BLOCK_THREADS;

template <reduce_op Op>
struct combined {
    static __device__ float of(const float *items, int size, int stride)
    {
        float total = *items;
#pragma unroll 4
        for (int i = 1; i < size; i++)
            total = moving_combine(Op, total, items[i * stride]);
        return Op == REDUCE_MEAN ? total / float(size) : total;
    }
};

/* Batcher's sorting network, of which the compiler keeps what leads to the middle. */
template <int Count, int Merged = 1, int Gap = 1>
__device__ void sort(float *values)
{
#pragma unroll
    for (int i = Gap % Merged; i + Gap < Count; i++) {
        if ((i - Gap % Merged) / Gap % 2 || i / (2 * Merged) != (i + Gap) / (2 * Merged))
            continue;
        float least = fminf(values[i], values[i + Gap]);
        values[i + Gap] = fmaxf(values[i], values[i + Gap]);
        values[i] = least;
    }
    if constexpr (Gap > 1)
        sort<Count, Merged, Gap / 2>(values);
    else if constexpr (2 * Merged < Count)
        sort<Count, 2 * Merged, 2 * Merged>(values);
}

/* `Count` is odd. A window of one less is filled up with infinity, which leaves its median in the middle. */
template <int Count>
struct median {
    static __device__ float of(const float *items, int size, int stride)
    {
        float values[Count];
        bool has_nan = false;
#pragma unroll
        for (int i = 0; i < Count; i++) {
            values[i] = i + 1 < Count || size == Count ? items[i * stride] : INFINITY;
            has_nan |= isnan(values[i]);
        }
        sort<Count>(values);
        return has_nan ? NAN : values[Count / 2];
    }
};

/* A record is taken as a row of floats, in which a window's lie `stride` apart. */
struct short_job {
    const void *in;
    format parts;
    int size, stride;
    int inputs, outputs;
    int start; /* of the first output's window */
    divisor tiles;
};

/* A block stages a tile of floats, and what their windows reach past it. Memory limits it, or else the issue
 * of instructions. */
template <class Window>
__global__ void short_windows_kernel(const __grid_constant__ short_job job, const sink out)
{
    __shared__ float staged[2 * TILE_FLOATS];
    int thread = int(threadIdx.x), record = job.tiles.quotient(int(blockIdx.x));
    int first = (int(blockIdx.x) - record * job.tiles.value) * TILE_FLOATS;
    int count = min(TILE_FLOATS, job.outputs - first), reached = count + (job.size - 1) * job.stride;
    float zeros = 0; /* unless a value is not finite */
    with_reader(job.in, job.parts, record * job.inputs, [&](auto read) {
#pragma unroll 1
        for (int own = thread; own < reached; own += TILE_FLOATS) {
            decltype(read.zero()) raw[FLOATS_EACH];
#pragma unroll
            for (int i = 0, at = own; i < FLOATS_EACH; i++, at += BLOCK_THREADS) {
                int place = job.start + first + at;
                raw[i] =
                    at < reached && unsigned(place) < unsigned(job.inputs) ? read.load(place) : read.zero();
            }
#pragma unroll
            for (int i = 0; i < FLOATS_EACH; i++)
                zeros = fmaf(staged[own + i * BLOCK_THREADS] = read.decode(raw[i]).x, 0, zeros);
        }
    });
    out.watch(widen(zeros));
    __syncthreads();
    float *results = static_cast<float *>(out.data) + (record * job.outputs + first);
#pragma unroll 2
    for (int own = thread; own < count; own += BLOCK_THREADS)
        results[own] = Window::of(staged + own, job.size, job.stride);
}

template <class Window>
void launch_for(const cuda_call &fused)
{
    const stage_call &call = fused.call;
    int stride = int(item_floats(call.stage->in)), outputs = int(range_count(call.out_range)) * stride;
    short_job job = {fused.source.data,
                     fused.source.format,
                     windows_of(call.stage)->size,
                     stride,
                     fused.source.count * stride,
                     outputs,
                     int(call.out_range.first + call.stage->reach.first - fused.source.first) * stride,
                     divisor(divide_up(outputs, TILE_FLOATS))};
    job.parts.is_complex = false;
    launch<short_windows_kernel<Window>>({call.records * job.tiles.value}, fused.lane->stream, job,
                                         sink(fused));
}

template <int Count = 1>
void launch_median(const cuda_call &fused)
{
    if (windows_of(fused.call.stage)->size <= Count)
        launch_for<median<Count>>(fused);
    else if constexpr (Count < MOST_MEDIAN_SIZE)
        launch_median<Count + 2>(fused);
}

void launch_combined(const cuda_call &fused)
{
    reduce_op op = reinterpret_cast<const moving *>(fused.call.stage->parameters)->op;
    (op == REDUCE_MAX   ? launch_for<combined<REDUCE_MAX>>
     : op == REDUCE_MIN ? launch_for<combined<REDUCE_MIN>>
                        : launch_for<combined<REDUCE_MEAN>>)(fused);
}

} // namespace

bool short_windows_fit(const stage *windows)
{
    int size = windows_of(windows)->size;
    return !windows_of(windows)->length &&
           size <= (windows->kind == STAGE_MOVING ? MOST_SIZE : MOST_MEDIAN_SIZE) &&
           (size - 1) * item_floats(windows->in) <= TILE_FLOATS;
}

void short_windows_launch(const cuda_call &call)
{
    (call.call.stage->kind == STAGE_MOVING ? launch_combined : launch_median<>)(call);
}
