/* up = 1. With the input laid out by phase, x_p[j] = x[j*down + p], the filter is a sum of short ordinary
 * ones: y[m] = sum_p sum_q g[q*down + p] x_p[m + q].
 *
 * A block stages up to 16 phases at a time in shared memory, unpacked and shifted. A warp owns one or two of
 * them for a tile of outputs, and a thread seven neighbouring outputs, so 27 loads feed 147 multiply-adds;
 * seven is odd, so the loads miss each other's banks. At the end the warps' sums are added in order. A tap
 * has one or two `Parts`: the imaginary ones are a second filter. */
#include "kernels/cuda/polyphase.cuh"

namespace
{

constexpr int OUTPUTS = 7, TILE = WARP * OUTPUTS;
constexpr int RUN = 21; /* taps at a time: all that a phase of SciPy's default filter has */
constexpr int RUN_PITCH = 24;
constexpr int MOST_PHASES = 16, MOST_WARPS = 8, MOST_DOWN = 512, MOST_CHANNELS = 8;

struct layout {
    int down, taps;
    int phases;        /* staged at a time */
    int groups, tiles; /* a warp for each pair */
    int runs;          /* for each phase */
    int rows, pitch;   /* of a phase in shared memory */

    explicit layout(const stage *filter) : down(int(filter->reach.step)), taps(polyphase_of(filter)->taps)
    {
        int longest = int(divide_up(taps, down));
        phases = int(divide_up(down, divide_up(down, MOST_PHASES)));
        groups = phases <= MOST_WARPS ? phases : (phases + 1) / 2;
        tiles = MOST_WARPS / groups;
        runs = int(divide_up(longest, RUN));
        rows = tiles * TILE + longest - 1;
        pitch = (tiles * TILE + runs * RUN) | 1;
    }

    /* Of one part. */
    __host__ __device__ int tap_floats() const
    {
        return phases * runs * RUN_PITCH;
    }
};

/* The first `Certain` taps are there; the rest are tested against `count`, which a whole warp agrees on. */
template <int Certain, class Value>
__device__ void add_run(const Value *x, const float *taps, int count, Value *sums)
{
    Value window[RUN + OUTPUTS - 1];
#pragma unroll
    for (int i = 0; i < OUTPUTS - 1; i++)
        window[i] = x[i];
#pragma unroll
    for (int q = 0; q < RUN; q++) {
        if (q >= Certain && q >= count)
            break;
        float4 four = reinterpret_cast<const float4 *>(taps)[q / 4];
        float tap = q % 4 == 0 ? four.x : q % 4 == 1 ? four.y : q % 4 == 2 ? four.z : four.w;
        window[q + OUTPUTS - 1] = x[q + OUTPUTS - 1];
#pragma unroll
        for (int i = 0; i < OUTPUTS; i++)
            sums[i] = multiply_add(tap, window[q + i], sums[i]);
    }
}

struct decimator {
    layout shape;
    cuda_source source;
    tuning tuned;
    sink out;
    const float *taps[2]; /* each part */
    int start;            /* of the first output's input, in the source */
    int outputs, blocks;
};

template <int Parts, class Value>
__device__ void stage_phases(const decimator &job, position at, int first_phase, float *taps, Value *samples)
{
    const layout &shape = job.shape;
    int rows_at_once = int(blockDim.x) / shape.phases;
    int phase = int(threadIdx.x) % shape.phases, row = int(threadIdx.x) / shape.phases;
    if (row >= rows_at_once || first_phase + phase >= shape.down)
        return;
#pragma unroll
    for (int part = 0; part < Parts; part++, taps += shape.tap_floats()) {
        const float *filter = job.taps[part] + routing_row(job.tuned.routes, at.cell) * shape.taps;
        for (int q = row; q * shape.down + first_phase + phase < shape.taps; q += rows_at_once)
            taps[(phase * shape.runs + q / RUN) * RUN_PITCH + q % RUN] =
                __ldg(filter + q * shape.down + first_phase + phase);
    }
    int first = job.start + (at.step * shape.tiles * TILE + row) * shape.down + first_phase + phase;
    source_stage(job.source, job.tuned.shifter_of(job.source, at.cell), at.record,
                 job.tuned.source_cell(at.cell), first, rows_at_once * shape.down,
                 (shape.rows - row + rows_at_once - 1) / rows_at_once, samples + phase * shape.pitch + row,
                 rows_at_once);
}

template <class Value, int Parts>
__global__ void __launch_bounds__(MOST_WARPS *WARP, 5 - Parts)
    decimator_kernel(const __grid_constant__ decimator job)
{
    extern __shared__ float4 shared_tile[];
    const layout &shape = job.shape;
    float *taps = reinterpret_cast<float *>(shared_tile);
    Value *samples = reinterpret_cast<Value *>(taps + Parts * shape.tap_floats());
    position at(int(blockIdx.x), job.blocks, job.tuned.cells);
    int warp = int(threadIdx.x / WARP), group = warp % shape.groups;
    int column = warp / shape.groups * TILE + int(threadIdx.x % WARP) * OUTPUTS;
    int fewest_taps = shape.taps / shape.down, longer_phases = shape.taps - fewest_taps * shape.down;

    Value sums[Parts][OUTPUTS] = {};
    for (int first_phase = 0; first_phase < shape.down; first_phase += shape.phases) {
        stage_phases<Parts>(job, at, first_phase, taps, samples);
        __syncthreads();
        for (int phase = group; phase < min(shape.phases, shape.down - first_phase); phase += shape.groups) {
            const Value *x = samples + phase * shape.pitch + column;
            const float *run = taps + phase * shape.runs * RUN_PITCH;
            for (int left = fewest_taps + (first_phase + phase < longer_phases); left > 0;
                 left -= RUN, x += RUN, run += RUN_PITCH) {
#pragma unroll
                for (int part = 0; part < Parts; part++) {
                    if (left >= RUN - 1)
                        add_run<RUN - 1>(x, run + part * shape.tap_floats(), left, sums[part]);
                    else
                        add_run<1>(x, run + part * shape.tap_floats(), left, sums[part]);
                }
            }
        }
        __syncthreads();
    }

#pragma unroll
    for (int i = 0; i < OUTPUTS; i++) {
        if constexpr (Parts == 2)
            sums[0][i] = sums[0][i] + float2{-sums[1][i].y, sums[1][i].x};
        samples[group * shape.pitch + column + i] = sums[0][i];
    }
    __syncthreads();
    int first = at.step * shape.tiles * TILE;
    for (int i = int(threadIdx.x); i < min(shape.tiles * TILE, job.outputs - first); i += int(blockDim.x)) {
        Value sum = samples[i];
        for (int other = 1; other < shape.groups; other++)
            sum = sum + samples[other * shape.pitch + i];
        job.out.put((at.record * job.outputs + first + i) * job.tuned.cells + at.cell, widen(sum));
    }
}

template <class Value, int Parts>
void launch_for(const cuda_call &fused, const decimator &job)
{
    const layout &shape = job.shape;
    launch<decimator_kernel<Value, Parts>>(
        {fused.call.records * job.blocks * job.tuned.cells, shape.groups * shape.tiles * WARP,
         Parts * shape.tap_floats() * int(sizeof(float)) + shape.phases * shape.pitch * int(sizeof(Value))},
        fused.lane->stream, job);
}

} // namespace

/* A filter much shorter than the factor reads only a few of the phases that this would stage. */
bool decimator_fits(const stage *filter)
{
    const polyphase *taps = polyphase_of(filter);
    return filter->reach.per == 1 && filter->reach.step <= MOST_DOWN && taps->taps >= filter->reach.step &&
           !taps->only_shifts && filter->in.cells <= MOST_CHANNELS;
}

void decimator_launch(const cuda_call &fused)
{
    const stage_call &call = fused.call;
    const polyphase *filter = polyphase_of(call.stage);
    layout shape(call.stage);
    int outputs = int(range_count(call.out_range));
    decimator job = {shape,
                     fused.source,
                     tuning(fused),
                     sink(fused),
                     {reinterpret_cast<const float *>(call.tables + filter->real_rows),
                      reinterpret_cast<const float *>(call.tables + filter->imaginary_rows)},
                     int(reach_input(&call.stage->reach, call.out_range).first - fused.source.first),
                     outputs,
                     int(divide_up(outputs, shape.tiles * TILE))};
    if (filter->complex_taps)
        launch_for<float2, 2>(fused, job);
    else if (polyphase_filters_complex(call.stage))
        launch_for<float2, 1>(fused, job);
    else
        launch_for<float, 1>(fused, job);
}
