#include "kernels/cuda/interpolate_staged.cuh"

namespace
{

constexpr int THREADS = 128, OUTPUTS_EACH = 8, TILE_CELLS = THREADS * OUTPUTS_EACH;
constexpr int MOST_TERMS = 8, MOST_STAGED_BYTES = 40 << 10;

/* The filter is symmetric, so the weights of a tap and its mirror image have the same even part, and odd
 * parts of opposite signs. */
struct tap_pair {
    float4 even, odd;
};

struct staged_job {
    interpolate shape;
    cuda_source source;
    const float *table;
    int64_t out_first;
    int outputs, tile_items, pitch;
    divisor tiles, cells;
};

/* Items from one cell's staged input to the next's. It is odd, to spread the cells over the banks. */
int64_t pitch_of(const stage *filter)
{
    double items =
        double(TILE_CELLS / filter->in.cells) * double(filter->reach.step) / double(filter->reach.per);
    return (int64_t(fmin(items, MOST_STAGED_BYTES)) + interpolate_of(filter)->taps + 2) | 1;
}

int64_t staged_bytes(const stage *filter)
{
    return interpolate_of(filter)->taps / 2 * int64_t(sizeof(tap_pair)) +
           pitch_of(filter) * item_bytes(filter->in);
}

__device__ void stage_pairs(const staged_job &job, tap_pair *pairs)
{
    float *floats = &pairs->even.x;
    for (int i = int(threadIdx.x); i < job.shape.taps / 2 * MOST_TERMS; i += THREADS) {
        int term = 2 * (i % 4) + i / 4 % 2;
        floats[i] = term < job.shape.terms ? __ldg(job.table + term * job.shape.taps + i / MOST_TERMS) : 0;
    }
}

/* The places of the outputs just after one, with `first` counted from its own. They are exactly those of
 * interpolate_place_of(), for fewer multiplications. */
struct nearby_places {
    uint128 step, fraction;
    uint32_t whole;

    __device__ nearby_places(const interpolate &shape, int64_t output)
        : step(uint128(shape.high) << 64 | shape.low), fraction(step * uint64_t(output)),
          whole(uint32_t(shape.whole))
    {
    }

    __device__ interpolate_place after(uint32_t outputs) const
    {
        uint64_t sum = 0;
#pragma unroll
        for (int bit = 0; bit < 128; bit += 32)
            sum = uint64_t(outputs) * uint32_t(step >> bit) + uint32_t(fraction >> bit) + (sum >> 32);
        return {outputs * whole + uint32_t(sum >> 32), interpolate_offset(uint32_t(sum))};
    }
};

template <class Value>
__device__ Value add_pair(tap_pair pair, float offset, float square, Value early, Value late, Value sum)
{
    auto at = [&](float4 terms) {
        return fmaf(fmaf(fmaf(terms.w, square, terms.z), square, terms.y), square, terms.x);
    };
    float even = at(pair.even), odd = at(pair.odd);
    return multiply_add(fmaf(-offset, odd, even), late, multiply_add(fmaf(offset, odd, even), early, sum));
}

/* A block owns a tile of items. The issue of instructions and the bandwidth of shared memory limit it about
 * equally. */
template <class Value>
__global__ void __launch_bounds__(THREADS, 6)
    staged_kernel(const __grid_constant__ staged_job job, const sink out)
{
    extern __shared__ tap_pair pairs[];
    const interpolate &shape = job.shape;
    Value *staged = reinterpret_cast<Value *>(pairs + shape.taps / 2);
    int thread = int(threadIdx.x), cells = job.cells.value, record = job.tiles.quotient(int(blockIdx.x));
    int first = (int(blockIdx.x) - record * job.tiles.value) * job.tile_items;
    int count = min(job.tile_items, job.outputs - first);
    int64_t origin = interpolate_place_of(&shape, job.out_first + first).first;
    int lanes = job.cells.quotient(THREADS), lane = job.cells.quotient(thread), cell = thread - lane * cells;
    if (lane < lanes)
        source_stage(job.source, {job.source.shifts, job.source.oscillator}, record, cell,
                     int(origin - job.source.first) + lane, lanes, (job.pitch - lane + lanes - 1) / lanes,
                     staged + cell * job.pitch + lane, lanes);
    stage_pairs(job, pairs);

    nearby_places places(shape, job.out_first + first);
    int starts[OUTPUTS_EACH];
    float offsets[OUTPUTS_EACH], squares[OUTPUTS_EACH];
    float most_offset = 0;
#pragma unroll
    for (int i = 0; i < OUTPUTS_EACH; i++) {
        int own = min(thread + i * THREADS, count * cells - 1), item = job.cells.quotient(own);
        interpolate_place place = places.after(item);
        starts[i] = (own - item * cells) * job.pitch + int(place.first);
        asm volatile("" : "+r"(starts[i])); /* or the compiler works it out again for every tap */
        offsets[i] = place.offset;
        squares[i] = place.offset * place.offset;
        most_offset = fmaxf(most_offset, fabsf(place.offset));
    }
    __syncthreads();

    Value sums[OUTPUTS_EACH] = {};
    if (interpolate_has_last(&shape, most_offset)) {
#pragma unroll
        for (int i = 0; i < OUTPUTS_EACH; i++)
            sums[i] = add_pair(*pairs, offsets[i], squares[i],
                               interpolate_has_first(&shape, offsets[i]) ? staged[starts[i]] : Value{},
                               interpolate_has_last(&shape, offsets[i]) ? staged[starts[i] + shape.taps - 1]
                                                                        : Value{},
                               sums[i]);
    }
#pragma unroll 3
    for (int tap = 1; tap < shape.taps / 2; tap++) {
        tap_pair pair = pairs[tap];
#pragma unroll
        for (int i = 0; i < OUTPUTS_EACH; i++)
            sums[i] = add_pair(pair, offsets[i], squares[i], (staged + tap)[starts[i]],
                               (staged + shape.taps - 1 - tap)[starts[i]], sums[i]);
    }
    Value *results = static_cast<Value *>(out.data) + (record * job.outputs + first) * cells;
    Value zeros = {}; /* unless a sum is not finite */
#pragma unroll
    for (int i = 0; i < OUTPUTS_EACH; i++) {
        zeros = multiply_add(0.0F, sums[i], zeros);
        if (thread + i * THREADS < count * cells)
            results[thread + i * THREADS] = sums[i];
    }
    out.watch(widen(zeros));
}

} // namespace

bool interpolate_staged_fits(const stage *filter)
{
    return filter->in.cells <= WARP && interpolate_of(filter)->terms <= MOST_TERMS &&
           staged_bytes(filter) <= MOST_STAGED_BYTES;
}

void interpolate_staged_launch(const cuda_call &fused)
{
    const stage_call &call = fused.call;
    const interpolate &shape = *interpolate_of(call.stage);
    int outputs = int(range_count(call.out_range)), tile_items = int(TILE_CELLS / call.stage->in.cells);
    staged_job job = {shape,
                      fused.source,
                      reinterpret_cast<const float *>(call.tables + shape.table),
                      call.out_range.first,
                      outputs,
                      tile_items,
                      int(pitch_of(call.stage)),
                      divisor(divide_up(outputs, tile_items)),
                      divisor(call.stage->in.cells)};
    launch_shape tiles = {call.records * job.tiles.value, THREADS, int(staged_bytes(call.stage))};
    if (call.stage->in.format.is_complex)
        launch<staged_kernel<float2>>(tiles, fused.lane->stream, job, sink(fused));
    else
        launch<staged_kernel<float>>(tiles, fused.lane->stream, job, sink(fused));
}
