/* An interpreter. A thread owns several values, a block apart, and runs each instruction over all of them,
 * so that fetching and choosing it is paid for once. The accumulator and the operand are in registers, and
 * the spares in shared memory. Memory bandwidth limits a short formula, and the rate of instructions a long
 * one. */
#include "kernels/cuda/ends.cuh"
#include "kernels/cuda/formula_math.cuh"

namespace
{

constexpr int THREADS = 128;
constexpr int LEAST_BLOCKS = 8; /* on an SM: with fewer, waiting for each instruction shows */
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
    bool is_whole; /* the block's values all lie before the end */
    Value accumulator[Values], operand[Values];

    /* Past the end, a thread computes the last value again and does not store it. */
    __device__ int index(int i) const
    {
        return min(first + i * THREADS, job.total - 1);
    }

    __device__ Real &spare(int number, int i, int part) const
    {
        return spares[((number * (Complex ? 2 : 1) + part) * Values + i) * THREADS];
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

    template <class Offset>
    __device__ void read_values(const formula_source &from, int origin, Offset offset)
    {
        with_reader(from.source, 0, from.skipped * from.source.cells + origin, [&](auto read) {
#pragma unroll
            for (int i = 0; i < Values; i++) {
                float2 sample = read[offset(i)];
                operand[i] = {sample.x, sample.y};
            }
        });
    }

    __device__ void read_source(const instruction &step, const formula_source &from, bool is_aligned)
    {
        if (is_whole && is_aligned && (!job.has_records || from.source.count == job.items.value)) {
            read_values(from, first, [](int i) { return i * THREADS; });
        } else {
            int offsets[Values];
            broadcast(step, from.source.count, from.source.cells, offsets);
            read_values(from, 0, [&](int i) { return offsets[i]; });
        }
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

    template <class Out>
    __device__ void give_as(const instruction &head) const
    {
        Out *out = reinterpret_cast<Out *>(job.out) + first * job.shape.width + head.index;
        int left = job.total - first, stride = THREADS * job.shape.width;
#pragma unroll
        for (int i = 0; i < Values; i++)
            if (i * THREADS < left)
                out[i * stride] = narrow<Out>(
                    {format_same_nan(float(accumulator[i].re)), format_same_nan(float(accumulator[i].im))});
    }

    __device__ void give(const instruction &head) const
    {
        if (Complex && job.is_complex)
            give_as<float2>(head);
        else
            give_as<float>(head);
    }

    __device__ void apply(const instruction &head)
    {
        auto each_real = [&](auto function) {
#pragma unroll
            for (int i = 0; i < Values; i++)
                accumulator[i].re = function(accumulator[i].re, operand[i].re);
        };
        auto each_complex = [&](auto function) {
#pragma unroll
            for (int i = 0; i < Values; i++)
                accumulator[i] = function(accumulator[i], operand[i]);
        };
        bool complex_divisor = head.is_swapped ? head.is_complex : head.complex_operand;
        if (!Complex || (!head.is_complex && !head.complex_operand))
            with_real_function<Real>(head.op, head.is_swapped, each_real);
        else if (head.op == OP_DIVIDE && !complex_divisor)
            in_order(head.is_swapped, each_complex, [](Value a, Value b) {
                return Value{a.re / b.re, a.im / b.re};
            });
        else if constexpr (Complex)
            with_complex_function<Real>(head.op, head.is_swapped, each_complex);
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
__global__ __launch_bounds__(THREADS,
                             LEAST_BLOCKS) void formula_kernel(const __grid_constant__ formula_job job)
{
    extern __shared__ double shared[];
    int block_first = int(blockIdx.x) * THREADS * Values;
    machine<Real, Values, Complex> state = {job, reinterpret_cast<Real *>(shared) + threadIdx.x,
                                            block_first + int(threadIdx.x),
                                            job.total - block_first >= THREADS * Values};
#pragma unroll 1
    for (int i = 0; i < job.shape.count; i++)
        state.run(job.instructions[i]);
}

/* Returns false if the spares don't fit. The bits are the same for any Values. */
template <class Real, int Values, bool Complex>
bool launch_formula(const formula_job &job, cudaStream_t stream)
{
    int bytes = job.shape.spares * THREADS * Values * int(sizeof(Real)) * (Complex ? 2 : 1);
    if (bytes > MOST_SHARED_BYTES)
        return false;
    launch<formula_kernel<Real, Values, Complex>>({divide_up(job.total, THREADS * Values), THREADS, bytes},
                                                  stream, job);
    return true;
}

static_assert(FORMULA_MOST_SPARES * THREADS * sizeof(value<double>) <= MOST_SHARED_BYTES);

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
    cudaStream_t stream = fused->lane->stream;
    if (shape.is_wide)
        return launch_formula<double, 2, true>(job, stream) || launch_formula<double, 1, true>(job, stream);
    bool has_launched = shape.has_complex ? launch_formula<float, 8, true>(job, stream)
                                          : launch_formula<float, 16, false>(job, stream);
    return has_launched || launch_formula<float, 2, true>(job, stream);
}

unsigned formula_traits(const stage *)
{
    return TAKES_PACKED;
}

} // namespace

const cuda_stage formula_cuda = {formula_launch, formula_traits};
