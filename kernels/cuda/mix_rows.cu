/* `mix` along the last axis with one set of weights, which is a product of two matrices. A *row* is the
 * inputs of one column of one item.
 *
 * A block owns 128 rows and 1 to 8 tiles of outputs. It stages a *chunk* of each row at a time, unpacked,
 * with its weights, and meanwhile loads the next. A thread owns one tile of as many rows as the block has
 * tiles, and skips the inputs outside that tile's span. Arithmetic limits a dense matrix, and memory a sparse
 * one. */
#include "kernels/cuda/mix_rows.cuh"

extern "C" {
#include "kernels/stages/matrix.h"
}

namespace
{

constexpr int THREADS = 128, BLOCK_ROWS = THREADS, MOST_TILES = 8, CHUNK = 16;
constexpr int TILE_BYTES = 32;
/* Of a sparse matrix only a tile or two has work in any chunk, and the rest would wait. */
constexpr double SPARSE_DENSITY = 0.25;
constexpr int MOST_SPARSE_TILES = 2;

struct product {
    cuda_source source;
    sink out;
    const void *weights;
    const mix_span *spans;
    int inputs, outputs;
    int skipped; /* values at the start of each record of the source */
    int rows;    /* of a record */
    divisor blocks_down{1}, blocks_across{1};
};

/* Values that come from shared memory together. */
template <class Value, int Count>
struct alignas(Count * sizeof(Value) < 16 ? Count * sizeof(Value) : 16) bundle {
    Value values[Count];
};

template <class Value, class Weight, int Tiles>
struct block_product {
    using Sum = decltype(multiply_add(Weight{}, Value{}, {}));
    static constexpr int TILE = TILE_BYTES / sizeof(Sum), WIDTH = Tiles * TILE, ROWS = Tiles,
                         LANES = BLOCK_ROWS / ROWS;
    static constexpr int BUNDLE = ROWS * sizeof(Value) < 16 ? ROWS : 16 / sizeof(Value),
                         PITCH = BLOCK_ROWS + BUNDLE;
    static constexpr int OWN_WEIGHTS = (CHUNK * WIDTH + THREADS - 1) / THREADS,
                         ROWS_AT_ONCE = THREADS / CHUNK;

    union shared {
        struct {
            alignas(16) Value inputs[CHUNK * PITCH];
            alignas(16) Weight weights[OWN_WEIGHTS * THREADS];
        };
        Sum results[BLOCK_ROWS * (WIDTH + 1)];
    };

    const product &job;
    shared &staged;
    int record, first_row, first_output;
    int thread = int(threadIdx.x), lane = thread % LANES, tile = thread / LANES;
    Sum sums[ROWS][TILE] = {};

    /* Which of the block's rows is this thread's row i. */
    __device__ int row_of(int i) const
    {
        return (i / BUNDLE * LANES + lane) * BUNDLE + i % BUNDLE;
    }

    /* The inputs that some of these outputs have a weight for. */
    __device__ mix_span span_of(int first, int count) const
    {
        mix_span hull = {job.inputs, 0};
#pragma unroll
        for (int i = 0; i < count; i += MATRIX_TILE)
            if (mix_span span = job.spans[min(first + i, job.outputs - 1) / MATRIX_TILE];
                span.end > span.first)
                hull = {min(hull.first, span.first), max(hull.end, span.end)};
        return first < job.outputs ? hull : mix_span{};
    }

    /* A thread's share of the chunk from `first`. What lies past an edge is never used. */
    template <class Read, class Raw>
    __device__ __forceinline__ void load(Read read, int first, Raw *raw, Weight *weights) const
    {
        int rows_left = job.rows - first_row - thread / CHUNK;
        read = read + (first_row + thread / CHUNK) * job.inputs + min(first + thread % CHUNK, job.inputs - 1);
#pragma unroll
        for (int i = 0; i < CHUNK; i++, read = read + ROWS_AT_ONCE * job.inputs)
            if (i * ROWS_AT_ONCE < rows_left)
                raw[i] = read.load(0);
        int input = first + thread / WIDTH, output = min(first_output + thread % WIDTH, job.outputs - 1);
        const Weight *weight = static_cast<const Weight *>(job.weights) + input * job.outputs + output;
#pragma unroll
        for (int i = 0; i < OWN_WEIGHTS; i++, weight += THREADS / WIDTH * job.outputs)
            if (input + i * (THREADS / WIDTH) < job.inputs)
                weights[i] = __ldg(weight);
    }

    template <class Read, class Raw>
    __device__ __forceinline__ void stage(Read read, const Raw *raw, const Weight *weights) const
    {
#pragma unroll
        for (int i = 0; i < CHUNK; i++)
            staged.inputs[thread % CHUNK * PITCH + thread / CHUNK + i * ROWS_AT_ONCE] =
                narrow<Value>(read.decode(raw[i]));
#pragma unroll
        for (int i = 0; i < OWN_WEIGHTS; i++)
            staged.weights[thread + i * THREADS] = weights[i];
    }

    __device__ __forceinline__ void add_term(int input)
    {
        auto w = reinterpret_cast<const bundle<Weight, TILE> *>(staged.weights)[input * Tiles + tile];
#pragma unroll
        for (int i = 0; i < ROWS; i += BUNDLE) {
            auto x =
                *reinterpret_cast<const bundle<Value, BUNDLE> *>(staged.inputs + input * PITCH + row_of(i));
#pragma unroll
            for (int k = 0; k < BUNDLE * TILE; k++) {
                Sum &sum = sums[i + k / TILE][k % TILE];
                sum = multiply_add(w.values[k % TILE], x.values[k / TILE], sum);
            }
        }
    }

    /* Adds the inputs `all`, but only those in `own`. */
    template <class Read>
    __device__ __forceinline__ void add_run(Read read, mix_span all, mix_span own)
    {
        decltype(read.load(0)) raw[CHUNK] = {};
        Weight weights[OWN_WEIGHTS] = {};
        load(read, all.first, raw, weights);
#pragma unroll 1
        for (int first = all.first; first < all.end; first += CHUNK) {
            __syncthreads();
            stage(read, raw, weights);
            __syncthreads();
            if (first + CHUNK < all.end)
                load(read, first + CHUNK, raw, weights);
#pragma unroll 4
            for (int input = max(own.first - first, 0); input < min(own.end - first, CHUNK); input++)
                add_term(input);
        }
    }

    template <class Body>
    __device__ __forceinline__ void for_each_sum(Body body)
    {
#pragma unroll
        for (int k = 0; k < ROWS * TILE; k++)
            body(sums[k / TILE][k % TILE], row_of(k / TILE) * (WIDTH + 1) + tile * TILE + k % TILE);
    }

    /* From shared memory, so that the stores coalesce. */
    __device__ __forceinline__ void write(const Sum *results) const
    {
        int output = first_output + thread % WIDTH, rows = output < job.outputs ? job.rows - first_row : 0;
        job.out.with_writer([&](auto write) {
#pragma unroll 4
            for (int row = thread / WIDTH; row < min(rows, BLOCK_ROWS); row += THREADS / WIDTH) {
                float2 result = widen(results[row * (WIDTH + 1) + thread % WIDTH]);
                job.out.watch(result);
                write((record * job.rows + first_row + row) * job.outputs + output, result);
            }
        });
    }
};

/* With more inputs than one run, the sums of the runs need shared memory of their own. */
template <class Value, class Weight, int Tiles>
__global__ void __launch_bounds__(THREADS, Tiles < MOST_TILES ? 4 : 3)
    mix_rows_kernel(const __grid_constant__ product job)
{
    using Block = block_product<Value, Weight, Tiles>;
    using Sum = typename Block::Sum;
    extern __shared__ float4 shared_tile[];
    auto *staged = reinterpret_cast<typename Block::shared *>(shared_tile);
    Sum *results = job.inputs > MATRIX_RUN ? reinterpret_cast<Sum *>(&staged->weights + 1) : staged->results;
    position at(int(blockIdx.x), job.blocks_down, job.blocks_across);
    Block us = {job, *staged, at.record, at.step * BLOCK_ROWS, at.cell * Block::WIDTH};
    mix_span all = us.span_of(us.first_output, Block::WIDTH);
    mix_span own = us.span_of(us.first_output + us.tile * Block::TILE, Block::TILE);
    format kind = job.source.format;
    kind.is_complex = sizeof(Value) == sizeof(float2);
    int origin = at.record * job.source.count * job.source.cells + job.skipped, first = all.first;
    do {
        mix_span run = {first, min(first + MATRIX_RUN, all.end)};
        with_reader(job.source.data, kind, origin, [&](auto read) { us.add_run(read, run, own); });
        __syncthreads();
        if (first > all.first)
            us.for_each_sum([&](Sum &sum, int place) { sum = results[place] + sum; });
        us.for_each_sum([&](Sum &sum, int place) {
            results[place] = sum;
            sum = Sum{};
        });
    } while ((first += MATRIX_RUN) < all.end);
    __syncthreads();
    us.write(results);
}

/* With the fewest tiles that hold all the outputs, or else the most. */
template <class Value, class Weight, int Tiles = 1>
void launch_for(product job, int most_tiles, int64_t records, cudaStream_t stream)
{
    using Block = block_product<Value, Weight, Tiles>;
    using shared = typename Block::shared;
    if constexpr (Tiles < MOST_TILES)
        if (job.outputs > Block::WIDTH && Tiles < most_tiles)
            return launch_for<Value, Weight, 2 * Tiles>(job, most_tiles, records, stream);
    job.blocks_down = divisor(divide_up(job.rows, BLOCK_ROWS));
    job.blocks_across = divisor(divide_up(job.outputs, Block::WIDTH));
    size_t apart_bytes = sizeof(shared::inputs) + sizeof(shared::weights) + sizeof(shared::results);
    launch<mix_rows_kernel<Value, Weight, Tiles>>(
        {records * job.blocks_down.value * job.blocks_across.value, THREADS,
         int(job.inputs > MATRIX_RUN ? apart_bytes : sizeof(shared))},
        stream, job);
}

} // namespace

bool mix_rows_fits(const stage *mix)
{
    return mixing_of(mix)->in.inner == 1 && mixing_of(mix)->sets == 1;
}

void mix_rows_launch(const cuda_call &fused)
{
    const stage_call &call = fused.call;
    const mixing &shape = *mixing_of(call.stage);
    const cuda_source &source = fused.source;
    /* Records that the source holds no more of than is wanted are as one. */
    int64_t records = source.count == range_count(call.out_range) ? 1 : call.records;
    product job = {
        source,
        sink(fused),
        call.tables + shape.weights,
        reinterpret_cast<const mix_span *>(call.tables + shape.spans),
        shape.in.length,
        shape.outputs,
        int(call.out_range.first - source.first) * source.cells,
        int(call.records / records * range_count(call.out_range) * (source.cells / shape.in.length))};
    auto of_complex = shape.complex_weights ? launch_for<float2, float2> : launch_for<float2, float>;
    auto of_real = shape.complex_weights ? launch_for<float, float2> : launch_for<float, float>;
    (source.format.is_complex ? of_complex : of_real)(
        job, shape.density < SPARSE_DENSITY ? MOST_SPARSE_TILES : MOST_TILES, records, fused.lane->stream);
}
