/* For large factors and for many cells. Outputs that are `up` apart have one row of taps, g, and so are a
 * decimation. As in the decimator, y[m] = sum_p sum_q g[q*down + p] x_p[m + q].
 *
 * A thread owns 24 such outputs of one cell, and some of the phases p. It holds a phase's taps in registers
 * and reads its samples straight from memory, where its neighbours read the next cells or phases: 65 loads
 * feed 504 multiply-adds. At the end the threads' sums are added in order. */
#include "kernels/cuda/polyphase.cuh"

namespace
{

constexpr int OUTPUTS = 24;
/* Taps at a time. A phase of SciPy's default filter has a long run, or one less. */
constexpr int LONG_RUN = 21, SHORT_RUN = 4;
constexpr int MOST_UP = 1024;   /* with more, a shard has too few outputs to fill a group */
constexpr int LEAST_PHASES = 4; /* for a thread, beside which the final sum costs little */
constexpr int LARGE_FACTOR = 1024;

/* A *column* is those outputs of one cell, and a *group* is `up` columns' worth of time. A block is
 * [layer][share of the phases][column]. */
struct layout {
    int width, shares, layers;

    /* A bank's cells all read the same samples, so it has no need of width to coalesce. */
    explicit layout(const stage *filter)
    {
        int64_t down = filter->reach.step;
        width =
            int(min64(filter->out.cells, filter->in.cells == 1 || down >= LARGE_FACTOR ? WARP / 4 : WARP));
        shares = int(
            clamp64(min64(down, polyphase_of(filter)->row_length) / LEAST_PHASES, 1, BLOCK_THREADS / width));
        layers = BLOCK_THREADS / (width * shares);
    }
};

struct phases {
    layout shape;
    cuda_source source;
    tuning tuned;
    sink out;
    polyphase filter;
    const float *rows;
    int up, down;
    int newest, row; /* of the first output: its last input in the source, and its taps */
    int outputs;
    int steps, columns; /* the columns of one cell of a record, and of all */
};

/* One cell's samples. */
template <class Read, bool Shifts>
struct signal {
    const phases &job;
    Read read;
    oscillator tuned;

    /* Adds `Run` taps of a phase, the first of which meets `item`; or all but the last of them. */
    template <int Run, class Value>
    __device__ __forceinline__ void add_run(const float *taps, int item, bool has_last, Value *sums) const
    {
        float weights[Run];
#pragma unroll
        for (int q = 0; q < Run; q++)
            weights[q] = q + 1 < Run || has_last ? __ldg(taps + q * job.down) : 0;
        /* The phase is a sum of a part for each word of the index, and the high word changes at most once. */
        int64_t index = job.source.first + item;
        uint32_t first_low = uint32_t(index), base = oscillator_phase(tuned, index - first_low);
        uint32_t next_base = oscillator_phase(tuned, index - first_low + (int64_t(1) << 32));
        uint32_t low = first_low;
        Read next = read + item * job.source.cells;
#pragma unroll
        for (int j = 0; j < OUTPUTS + Run - 1; j++) {
            float2 x = next.decode(unsigned(item) < unsigned(job.source.count) ? next.load(0) : next.zero());
            if (Shifts)
                x = x * rotor((low < first_low ? next_base : base) + oscillator_phase(tuned, low));
            item += job.down;
            low += job.down;
            next = next + job.down * job.source.cells;
#pragma unroll
            for (int q = 0; q < Run; q++)
                if (int m = j - q; m >= 0 && m < OUTPUTS && (q + 1 < Run || has_last))
                    sums[m] = multiply_add(weights[q], narrow<Value>(x), sums[m]);
        }
    }

    template <class Value>
    __device__ __forceinline__ void add_phases(const float *filter, int taps, int first_item, int share,
                                               Value *sums) const
    {
        int fewest = taps / job.down, longer_phases = taps - fewest * job.down;
#pragma unroll 1
        for (int phase = share; phase < min(job.down, taps); phase += job.shape.shares) {
            int left = fewest + (phase < longer_phases), tap = phase;
#pragma unroll 1
            for (; left >= LONG_RUN - 1; left -= LONG_RUN, tap += LONG_RUN * job.down)
                add_run<LONG_RUN>(filter + tap, first_item + tap, left >= LONG_RUN, sums);
#pragma unroll 1
            for (; left >= SHORT_RUN - 1; left -= SHORT_RUN, tap += SHORT_RUN * job.down)
                add_run<SHORT_RUN>(filter + tap, first_item + tap, left >= SHORT_RUN, sums);
            if (left > 0)
                add_run<2>(filter + tap, first_item + tap, left == 2, sums);
        }
    }
};

template <class Value, bool Shifts>
__global__ void __launch_bounds__(BLOCK_THREADS, 2) phases_kernel(const __grid_constant__ phases job)
{
    extern __shared__ float4 shared_tile[];
    const layout &shape = job.shape;
    int thread = int(threadIdx.x), row = thread / shape.width, share = row % shape.shares;
    int column = (int(blockIdx.x) * shape.layers + row / shape.shares) * shape.width + thread % shape.width;
    position at(min(column, job.columns - 1), job.steps, job.tuned.cells);
    int group = at.step / job.up, in_period = at.step - group * job.up,
        first = group * OUTPUTS * job.up + in_period;
    int64_t upsampled = job.row + int64_t(in_period) * job.down;
    int whole = int(upsampled / job.up), own_row = int(upsampled - int64_t(whole) * job.up);
    int taps = polyphase_taps_in_row(job.filter, job.up, own_row);
    const float *filter =
        job.rows + polyphase_first_tap(job.filter, at.cell) + (own_row + 1) * job.filter.row_length - taps;
    int oldest = job.newest + whole + group * OUTPUTS * job.down + 1 - taps;

    Value sums[OUTPUTS] = {};
    format kind = job.source.format;
    kind.is_complex = Shifts ? kind.is_complex : sizeof(Value) == sizeof(float2);
    with_reader(job.source.data, kind,
                at.record * job.source.count * job.source.cells + job.tuned.source_cell(at.cell),
                [&](auto read) {
                    signal<decltype(read), Shifts>{job, read, job.tuned.shifter_of(job.source, at.cell).step}
                        .add_phases(filter, taps, oldest, share, sums);
                });

    constexpr int PITCH = OUTPUTS + 1;
    Value *own = reinterpret_cast<Value *>(shared_tile) + thread * PITCH;
#pragma unroll
    for (int m = 0; m < OUTPUTS; m++)
        own[m] = sums[m];
    __syncthreads();
    const Value *first_share = own - share * shape.width * PITCH;
    for (int m = share; column < job.columns && m < OUTPUTS && first + m * job.up < job.outputs;
         m += shape.shares) {
        Value sum = first_share[m];
        for (int other = 1; other < shape.shares; other++)
            sum = sum + first_share[other * shape.width * PITCH + m];
        job.out.put((at.record * job.outputs + first + m * job.up) * job.tuned.cells + at.cell, widen(sum));
    }
}

template <class Value, bool Shifts>
void launch_for(const phases &job, cudaStream_t stream)
{
    int block_columns = job.shape.width * job.shape.layers, threads = block_columns * job.shape.shares;
    launch<phases_kernel<Value, Shifts>>(
        {divide_up(job.columns, block_columns), threads, threads * (OUTPUTS + 1) * int(sizeof(Value))},
        stream, job);
}

} // namespace

/* A shorter filter would leave some input unread, or some output without a tap. */
bool phases_fits(const stage *filter)
{
    const polyphase *taps = polyphase_of(filter);
    reach rates = filter->reach;
    return rates.per <= MOST_UP && rates.per * rates.step > 1 && taps->taps >= max64(rates.per, rates.step) &&
           !taps->complex_taps;
}

void phases_launch(const cuda_call &fused)
{
    const stage_call &call = fused.call;
    const polyphase *filter = polyphase_of(call.stage);
    polyphase_start first = polyphase_start_of(&call.stage->reach, call.out_range.first);
    int up = int(call.stage->reach.per), outputs = int(range_count(call.out_range));
    int steps = int(min64(outputs, divide_up(outputs, OUTPUTS * up) * up));
    phases job = {layout(call.stage),
                  fused.source,
                  tuning(fused),
                  sink(fused),
                  *filter,
                  reinterpret_cast<const float *>(call.tables + filter->real_rows),
                  up,
                  int(call.stage->reach.step),
                  int(first.newest - fused.source.first),
                  first.row,
                  outputs,
                  steps,
                  int(call.records * steps * call.stage->out.cells)};
    if (filter->receivers || fused.source.shifts)
        launch_for<float2, true>(job, fused.lane->stream);
    else if (polyphase_filters_complex(call.stage))
        launch_for<float2, false>(job, fused.lane->stream);
    else
        launch_for<float, false>(job, fused.lane->stream);
}
