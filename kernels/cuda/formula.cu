/* An interpreter. A thread owns several values, a block apart, and runs each instruction over all of them,
 * so that fetching and choosing it is paid for once. The accumulator and the operand are in registers, and
 * the spares in shared memory. Memory bandwidth limits a short formula, and the rate of instructions a long
 * one. */
#include "kernels/cuda/ends.cuh"
#include "kernels/cuda/formula_math.cuh"

namespace
{

constexpr int MOST_THREADS = 128;
constexpr int MOST_SHARED_BYTES = 48 << 10;

struct formula_source {
    cuda_source source;
    int skipped; /* items before the call's first */
};

struct formula_job {
    formula shape;
    const instruction *instructions;
    const char *tables;
    formula_source sources[MOST_SOURCES];
    divisor axes[FORMULA_AXES], items;
    float *out;
    tally *counts;
    int64_t first_item;
    int total; /* values that it computes */
    bool is_complex, has_records;
};

/* With Complex false, no imaginary part is ever read, so the compiler keeps none. */
template <class Real, int Values, bool Complex>
struct machine {
    using Value = value<Real>;
    const formula_job &job;
    Real *spares;
    int first;
    Value accumulator[Values], operand[Values];

    /* Past the end, a thread computes the last value again and does not store it. */
    __device__ int index(int i) const
    {
        return min(first + i * int(blockDim.x), job.total - 1);
    }

    __device__ Real &spare(int number, int i, int part) const
    {
        return spares[((number * (Complex ? 2 : 1) + part) * Values + i) * blockDim.x];
    }

    /* Splits a value's index into its record, its item and its cell within an operand of these strides. */
    __device__ void locate(int rest, const int *strides, int &record, int &item, int &cell) const
    {
        cell = 0;
#pragma unroll
        for (int axis = FORMULA_AXES - 1; axis >= 0; axis--) {
            if (axis >= job.shape.rank)
                continue;
            int outer = job.axes[axis].quotient(rest);
            cell += (rest - outer * job.axes[axis].value) * strides[axis];
            rest = outer;
        }
        record = job.has_records ? job.items.quotient(rest) : 0;
        item = rest - record * job.items.value;
    }

    /* Where each value lies in an operand whose items have `cells`, and whose records have `items`. */
    __device__ void broadcast(const instruction &step, int items, int cells, int *offsets) const
    {
        int strides[FORMULA_AXES], record, item, cell;
#pragma unroll
        for (int axis = 0; axis < FORMULA_AXES; axis++)
            strides[axis] = __ldg(&step.strides[axis]);
#pragma unroll
        for (int i = 0; i < Values; i++) {
            locate(index(i), strides, record, item, cell);
            offsets[i] = (record * items + item) * cells + cell;
        }
    }

    __device__ void read_source(const instruction &step, const formula_source &from, bool is_aligned)
    {
        int offsets[Values];
        if (is_aligned && (!job.has_records || from.source.count == job.items.value)) {
#pragma unroll
            for (int i = 0; i < Values; i++)
                offsets[i] = index(i);
        } else {
            broadcast(step, from.source.count, from.source.cells, offsets);
        }
        with_reader(from.source, 0, from.skipped * from.source.cells, [&](auto read) {
#pragma unroll
            for (int i = 0; i < Values; i++) {
                float2 sample = read[offsets[i]];
                operand[i] = {sample.x, sample.y};
            }
        });
        if (!from.source.watched)
            return;
        /* Only a NaN or an infinity leaves anything when it is multiplied by 0. */
        Real rest = 0;
#pragma unroll
        for (int i = 0; i < Values; i++)
            rest = fma(operand[i].re, Real(0), Complex ? fma(operand[i].im, Real(0), rest) : rest);
        if (rest != 0)
            job.counts->non_finite = 1;
    }

    __device__ void read_table(const instruction &step, bool is_complex)
    {
        int offsets[Values];
        const Real *table = reinterpret_cast<const Real *>(job.tables + __ldg(&step.table));
        broadcast(step, 0, 0, offsets);
#pragma unroll
        for (int i = 0; i < Values; i++)
            operand[i] = Complex && is_complex
                             ? Value{__ldg(table + 2 * offsets[i]), __ldg(table + 2 * offsets[i] + 1)}
                             : Value{__ldg(table + offsets[i]), 0};
    }

    __device__ void read_index(const instruction &step)
    {
        int offsets[Values];
        broadcast(step, 0, 1, offsets);
#pragma unroll
        for (int i = 0; i < Values; i++)
            operand[i] = {Real(job.first_item + offsets[i]), 0};
    }

    __device__ void fetch(const instruction &step, const instruction &head)
    {
        constexpr bool WIDE = sizeof(Real) == sizeof(double);
        if (head.operand == OPERAND_CONSTANT) {
            Value constant = WIDE ? Value{Real(__ldg(&step.wide_re)), Real(__ldg(&step.wide_im))}
                                  : Value{head.re, head.im};
#pragma unroll
            for (int i = 0; i < Values; i++)
                operand[i] = constant;
        } else if (head.operand == OPERAND_SPARE) {
#pragma unroll
            for (int i = 0; i < Values; i++)
                operand[i] = {spare(head.index, i, 0),
                              Complex && head.complex_operand ? spare(head.index, i, 1) : 0};
        } else if (head.operand == OPERAND_TABLE) {
            read_table(step, head.complex_operand);
        } else if constexpr (WIDE) {
            read_index(step);
        } else {
            read_source(step, job.sources[head.index], head.is_aligned);
        }
    }

    __device__ void save(const instruction &head) const
    {
#pragma unroll
        for (int i = 0; i < Values; i++) {
            spare(head.index, i, 0) = accumulator[i].re;
            if (Complex && head.is_complex)
                spare(head.index, i, 1) = accumulator[i].im;
        }
    }

    __device__ void give(const instruction &head) const
    {
#pragma unroll
        for (int i = 0; i < Values; i++) {
            int at = first + i * int(blockDim.x), to = at * job.shape.width + head.index;
            float re = format_same_nan(float(accumulator[i].re));
            if (at < job.total && Complex && job.is_complex)
                reinterpret_cast<float2 *>(job.out)[to] = {re, format_same_nan(float(accumulator[i].im))};
            else if (at < job.total)
                job.out[to] = re;
        }
    }

    __device__ void apply(const instruction &head)
    {
        if (head.is_swapped) {
#pragma unroll
            for (int i = 0; i < Values; i++)
                cuda::std::swap(accumulator[i], operand[i]);
        }
        bool complex_divisor = head.is_swapped ? head.is_complex : head.complex_operand;
        auto each_complex = [&](auto function) {
#pragma unroll
            for (int i = 0; i < Values; i++)
                accumulator[i] = function(accumulator[i], operand[i]);
        };
        if (!Complex || (!head.is_complex && !head.complex_operand))
            with_real_function<Real>(head.op, [&](auto function) {
#pragma unroll
                for (int i = 0; i < Values; i++)
                    accumulator[i].re = function(accumulator[i].re, operand[i].re);
            });
        else if (head.op == OP_DIVIDE && !complex_divisor)
            each_complex([](Value a, Value b) { return Value{a.re / b.re, a.im / b.re}; });
        else if constexpr (Complex)
            with_complex_function<Real>(head.op, each_complex);
    }

    /* A real value's imaginary part is 0, here as in the operand. */
    __device__ void run(const instruction &step)
    {
        /* The first 16 bytes hold all that most instructions need, and come in one load. */
        instruction head;
        uint4 bytes = __ldg(reinterpret_cast<const uint4 *>(&step));
        memcpy(&head, &bytes, sizeof bytes);
        if (head.operand != OPERAND_NONE)
            fetch(step, head);
        if (head.op == OP_SAVE) {
            save(head);
        } else if (head.op == OP_GIVE) {
            give(head);
        } else if (head.op == OP_LOAD) {
#pragma unroll
            for (int i = 0; i < Values; i++)
                accumulator[i] = operand[i];
        } else if (head.op == OP_WHERE) {
#pragma unroll
            for (int i = 0; i < Values; i++)
                accumulator[i] = spare(head.condition, i, 0) != 0 ? operand[i] : accumulator[i];
        } else {
            apply(head);
        }
    }
};

static_assert(sizeof(instruction) % sizeof(uint4) == 0 && offsetof(instruction, wide_re) == sizeof(uint4));

template <class Real, int Values, bool Complex>
__global__ __launch_bounds__(MOST_THREADS) void formula_kernel(const __grid_constant__ formula_job job)
{
    extern __shared__ double shared[];
    machine<Real, Values, Complex> state = {job, reinterpret_cast<Real *>(shared) + threadIdx.x,
                                            int(blockIdx.x * blockDim.x * Values + threadIdx.x)};
#pragma unroll 1
    for (int i = 0; i < job.shape.count; i++)
        state.run(job.instructions[i]);
}

template <class Real, int Values, bool Complex>
void launch_formula(const formula_job &job, cudaStream_t stream)
{
    int thread_bytes = job.shape.spares * Values * int(sizeof(Real)) * (Complex ? 2 : 1);
    int threads = MOST_THREADS;
    while (threads * thread_bytes > MOST_SHARED_BYTES)
        threads /= 2;
    launch<formula_kernel<Real, Values, Complex>>(
        {divide_up(job.total, threads * Values), threads, threads * thread_bytes}, stream, job);
}

bool formula_launch(const cuda_call *fused)
{
    const stage_call &call = fused->call;
    const formula &shape = *formula_of(call.stage);
    auto axis = [&](int i) { return divisor(i < shape.rank ? shape.lengths[i] : 1); };
    int64_t items = range_count(call.out_range);
    formula_job job = {shape,
                       formula_instructions(&call),
                       call.tables,
                       {},
                       {axis(0), axis(1), axis(2), axis(3)},
                       divisor(items),
                       static_cast<float *>(call.out),
                       call.tally,
                       call.out_range.first,
                       int(call.records * items * call.stage->out.cells / shape.width),
                       call.stage->out.format.is_complex,
                       call.records > 1};
    for (int i = 0; i < call.stage->source_count; i++)
        job.sources[i] = {cuda_source_of(&call.sources[i]),
                          int(call.out_range.first - call.sources[i].range.first)};
    if (shape.is_wide)
        launch_formula<double, 2, true>(job, fused->lane->stream);
    else if (shape.has_complex)
        launch_formula<float, 8, true>(job, fused->lane->stream);
    else
        launch_formula<float, 8, false>(job, fused->lane->stream);
    return true;
}

unsigned formula_traits(const stage *)
{
    return TAKES_PACKED;
}

} // namespace

const cuda_stage formula_cuda = {formula_launch, formula_traits};
