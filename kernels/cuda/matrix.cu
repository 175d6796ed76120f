/* In both kernels a thread owns a square tile of sums in registers, so that eight loads feed sixteen
 * products. What limits them is the cache's bandwidth. */
#include "kernels/cuda/mix_rows.cuh"

extern "C" {
#include "kernels/stages/matrix.h"
#include "kernels/stages/reduce.h"
}

namespace
{

constexpr int TILE = MATRIX_TILE, THREADS = 128;
constexpr int WIDE_TILE = 8, LEAST_WIDE_TILES = 4; /* for the covariance of many cells, and along its side */

/* Deals out the `tiles` of each of `columns` columns, which count on through `steps` and then records.
 * Neighbouring threads take `width` neighbouring columns, so that their loads coalesce, and then the other
 * tiles of those columns, which find their input in the cache. */
struct tiling {
    int columns, count, tiles, width;

    tiling(const stage *of, struct columns shape, int64_t steps, int64_t tiles_each)
        : columns(int(of->in.cells / shape.length)), count(int(steps * columns)), tiles(int(tiles_each)),
          width(int(min64(shape.inner, WARP)))
    {
    }

    launch_shape shape() const
    {
        return {divide_up(round_up(count, width) * tiles, THREADS), THREADS};
    }

    /* False for a thread that has none. */
    __device__ bool find(int &step, int &column, int &tile) const
    {
        int strip = thread_index() / width, number = strip / tiles * width + thread_index() % width;
        tile = strip % tiles;
        step = number / columns;
        column = number % columns;
        return number < count;
    }
};

template <int Side = TILE, class Body>
__device__ void for_each_in_tile(Body body)
{
#pragma unroll
    for (int k = 0; k < Side * Side; k++)
        body(k / Side, k % Side);
}

/* Reads `Side` values, `stride` apart, of which only `count` may exist: the last stands in for the rest.
 * Those of a wide tile all exist, and lie together, aligned for the widest loads. */
template <class Value, int Side = TILE>
struct tile_side {
    const Value *data;
    int offsets[Side];

    __device__ tile_side(const Value *first, int stride, int count) : data(first)
    {
#pragma unroll
        for (int i = 0; i < Side; i++)
            offsets[i] = min(i, count - 1) * stride;
    }

    __device__ void next(Value *values, int step)
    {
#pragma unroll
        for (int i = 0; i < Side; i += Side == WIDE_TILE ? sizeof(float4) / sizeof(Value) : 1) {
            if constexpr (Side == WIDE_TILE) {
                float4 wide = __ldg(reinterpret_cast<const float4 *>(data + i));
                memcpy(values + i, &wide, sizeof wide);
            } else {
                values[i] = __ldg(data + offsets[i]);
            }
        }
        data += step;
    }
};

/* ---- Mix ---- */

/* A tile is TILE outputs of one column in TILE consecutive items, which share their weights. */
template <class Value, class Weight>
__global__ void __launch_bounds__(THREADS)
    mix_kernel(const Value *in, const Weight *weights, const mix_span *spans, sink out, mixing shape,
               tiling grid, int items)
{
    using Sum = decltype(multiply_add(Weight{}, Value{}, {}));
    int step, column, tile;
    if (!grid.find(step, column, tile))
        return;
    int item = step * TILE, b = tile * TILE, inner = shape.in.inner, cells = grid.columns * shape.in.length;
    mix_span span = spans[tile];
    tile_side<Value> inputs(in + item * cells + column_start(column, shape.in.length, inner) +
                                span.first * inner,
                            cells, items - item);
    tile_side<Weight> rows(weights + (span.first * shape.outputs + b) * shape.sets +
                               mixing_set(&shape, column),
                           shape.sets, shape.outputs - b);
    Sum totals[TILE][TILE] = {};
    for (int left = span.end - span.first; left > 0; left -= MATRIX_RUN) {
        Sum sums[TILE][TILE] = {};
#pragma unroll 2
        for (int a = 0; a < min(left, MATRIX_RUN); a++) {
            Value x[TILE];
            Weight w[TILE];
            inputs.next(x, inner);
            rows.next(w, shape.outputs * shape.sets);
            for_each_in_tile([&](int i, int j) { sums[i][j] = multiply_add(w[j], x[i], sums[i][j]); });
        }
        for_each_in_tile([&](int i, int j) { totals[i][j] = totals[i][j] + sums[i][j]; });
    }
    int out_cells = grid.columns * shape.outputs;
    int first = item * out_cells + column_start(column, shape.outputs, inner) + b * inner;
    out.with_writer([&](auto write) {
        for_each_in_tile([&](int i, int j) {
            if (item + i < items && b + j < shape.outputs)
                write(first + i * out_cells + j * inner, widen(totals[i][j]));
        });
    });
}

template <class Value, class Weight>
void launch_mix(const cuda_call &fused)
{
    const stage_call &call = fused.call;
    const mixing &shape = *mixing_of(call.stage);
    int items = int(call.records * range_count(call.out_range));
    tiling grid(call.stage, shape.in, divide_up(items, TILE), divide_up(shape.outputs, TILE));
    launch<mix_kernel<Value, Weight>>(grid.shape(), fused.lane->stream, static_cast<const Value *>(call.in),
                                      reinterpret_cast<const Weight *>(call.tables + shape.weights),
                                      reinterpret_cast<const mix_span *>(call.tables + shape.spans),
                                      sink(fused), shape, grid, items);
}

bool mix_launch(const cuda_call *fused)
{
    bool complex_weights = mixing_of(fused->call.stage)->complex_weights;
    if (mix_rows_fits(fused->call.stage))
        mix_rows_launch(*fused);
    else if (fused->call.stage->in.format.is_complex)
        (complex_weights ? launch_mix<float2, float2> : launch_mix<float2, float>)(*fused);
    else
        (complex_weights ? launch_mix<float, float2> : launch_mix<float, float>)(*fused);
    return true;
}

/* Only an input that some output reads can show there that it is not finite. */
unsigned mix_traits(const stage *mix)
{
    return TAKES_FINISH | (mix_rows_fits(mix) && mixing_of(mix)->density == 1 ? TAKES_PACKED : 0);
}

/* ---- Covariance ---- */

/* In the widest stores, since a thread's rows lie far from its neighbours'. */
template <class Value, int Side>
__device__ void write_wide_tile(const Value (&sums)[Side][Side], Value *below, Value *above, int length)
{
    struct alignas(float4) part {
        Value values[sizeof(float4) / sizeof(Value)];
    };
    constexpr int EACH = sizeof(part) / sizeof(Value);
#pragma unroll
    for (int k = 0; k < Side * Side; k += EACH) {
        int i = k / Side, first = k % Side;
        part own, mirrored;
#pragma unroll
        for (int j = 0; j < EACH; j++) {
            own.values[j] = sums[i][first + j];
            mirrored.values[j] = conjugate(sums[first + j][i]);
        }
        *reinterpret_cast<part *>(below + i * length + first) = own;
        *reinterpret_cast<part *>(above + i * length + first) = mirrored;
    }
}

/* Tiles cover the lower triangle of one column's matrix, row by row, and are mirrored into the upper. */
template <class Value, int Side>
__global__ void __launch_bounds__(THREADS)
    covariance_kernel(const Value *in, Value *out, columns shape, tiling grid, reduce_rows rows, int outputs,
                      tally *counts)
{
    int step, column, tile;
    if (!grid.find(step, column, tile))
        return;
    int down = int((sqrt(8.0 * tile + 1) - 1) / 2), top = down * Side,
        left = (tile - down * (down + 1) / 2) * Side;
    int length = shape.length, inner = shape.inner, cells = grid.columns * length;
    position at(step, outputs, 1);
    int first = int(reduce_first_row(rows, at.step)), end = int(reduce_first_row(rows, at.step + 1));
    in += (at.record * int(rows.count) + first) * cells + column_start(column, length, inner);
    tile_side<Value, Side> plain(in + top * inner, inner, length - top),
        conjugated(in + left * inner, inner, length - left);
    Value sums[Side][Side] = {};
#pragma unroll(16 / Side)
    for (int row = first; row < end; row++) {
        Value a[Side], b[Side];
        plain.next(a, cells);
        conjugated.next(b, cells);
        for_each_in_tile<Side>(
            [&](int i, int j) { sums[i][j] = multiply_add(a[i], conjugate(b[j]), sums[i][j]); });
    }
    out += step * cells * length + column_start(column, length * length, inner);
    if (Side == WIDE_TILE && top != left)
        return write_wide_tile(sums, out + top * length + left, out + left * length + top, length);
    for_each_in_tile<Side>([&](int tile_i, int tile_j) {
        int i = top + tile_i, j = left + tile_j;
        Value sum = sums[tile_i][tile_j];
        if (i >= length || j > i)
            return;
        /* No product is larger than the largest on the diagonal. */
        if (i == j && map_overflows(widen(sum).x))
            counts->overflow = 1;
        /* Fused multiply-adds leave a little in the diagonal's imaginary parts. */
        out[(i * length + j) * inner] = i == j ? narrow<Value>({widen(sum).x, 0}) : sum;
        if (j < i)
            out[(j * length + i) * inner] = conjugate(sum);
    });
}

template <class Value, int Side>
void launch_covariance(const cuda_call &fused)
{
    const stage_call &call = fused.call;
    columns shape = *covariance_of(call.stage);
    int64_t outputs = range_count(call.out_range), side = divide_up(shape.length, Side);
    tiling grid(call.stage, shape, call.records * outputs, side * (side + 1) / 2);
    launch<covariance_kernel<Value, Side>>(
        grid.shape(), fused.lane->stream, static_cast<const Value *>(call.in), static_cast<Value *>(call.out),
        shape, grid, reduce_rows_of(&call), int(outputs), call.tally);
}

/* The size of a tile never changes the bits. */
bool covariance_launch(const cuda_call *fused)
{
    columns shape = *covariance_of(fused->call.stage);
    bool is_wide = shape.inner == 1 && shape.length % WIDE_TILE == 0 &&
                   shape.length >= LEAST_WIDE_TILES * WIDE_TILE &&
                   (uintptr_t(fused->call.in) | uintptr_t(fused->call.out)) % sizeof(float4) == 0;
    if (fused->call.stage->in.format.is_complex)
        (is_wide ? launch_covariance<float2, WIDE_TILE> : launch_covariance<float2, TILE>)(*fused);
    else
        (is_wide ? launch_covariance<float, WIDE_TILE> : launch_covariance<float, TILE>)(*fused);
    return true;
}

} // namespace

const cuda_stage mix_cuda = {mix_launch, mix_traits};
const cuda_stage covariance_cuda = {covariance_launch, nullptr};
