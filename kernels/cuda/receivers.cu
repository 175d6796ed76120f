#include "kernels/cuda/library_fft.cuh"
#include "kernels/cuda/shared_fft.cuh"

extern "C" {
#include "kernels/stages/receivers.h"
}

namespace
{

constexpr int LINES_IN_A_SECTOR = 4, MOST_RECEIVER_LOG2 = 11;

/* A line is one block of one receiver. They count through [record][block][cell of the output]. */
struct receiver_lines {
    receivers shape;
    const float2 *spectra;
    float2 *out;
    const float *weights;
    const receiver *list;
    divisor blocks, cells, count;
    int64_t first_block, first_output;
    int outputs, total;

    /* What a line's points share as they are read. */
    struct reading {
        const float2 *spectrum;
        int first_bin; /* within the spectrum */
        int turn;      /* the point of the line that it goes to */
        float offset;
    };

    /* And as they are written. */
    struct writing {
        float2 *column;
        int64_t first; /* the output of its first point after the margin */
        oscillator tuned;
        uint32_t origin;
    };

    __device__ reading start_reading(int line) const
    {
        int signal = count.quotient(line);
        receiver own = list[line - signal * count.value];
        int within = own.first_bin % shape.spectrum.size, turn = own.first_bin % shape.size;
        return {spectra + signal * shape.spectrum.count, within < 0 ? within + shape.spectrum.size : within,
                turn < 0 ? turn + shape.size : turn, own.offset};
    }

    /* A bin goes to the point of its own number, so that the block is not moved in frequency. */
    __device__ float2 read(const reading &from, int point) const
    {
        int index = point - from.turn + (point < from.turn ? shape.size : 0), bin = from.first_bin + index;
        if (bin >= shape.spectrum.size)
            bin %= shape.spectrum.size;
        bool is_mirrored = bin >= shape.spectrum.count;
        float2 value = __ldg(from.spectrum + (is_mirrored ? shape.spectrum.size - bin : bin));
        float weight = __ldg(weights + (RECEIVER_TERMS - 1) * shape.size + index);
#pragma unroll
        for (int term = RECEIVER_TERMS - 2; term >= 0; term--)
            weight = fmaf(weight, from.offset, __ldg(weights + term * shape.size + index));
        return weight * (is_mirrored ? conjugate(value) : value);
    }

    __device__ writing start_writing(int line) const
    {
        position at(line, blocks, cells);
        oscillator tuned = list[line - count.quotient(line) * count.value].oscillator;
        return {out + at.record * outputs * cells.value + at.cell,
                (first_block + at.step) * receivers_kept(&shape), tuned, oscillator_phase(tuned, shape.lead)};
    }

    __device__ void write(const writing &to, int point, float2 value) const
    {
        int kept = point - shape.margin, item = int(to.first - first_output) + kept;
        if (unsigned(kept) < unsigned(receivers_kept(&shape)) && unsigned(item) < unsigned(outputs))
            to.column[item * cells.value] =
                value * rotor(oscillator_phase(to.tuned, to.first + kept) - to.origin);
    }

    __device__ float2 read(int line, int point) const
    {
        return read(start_reading(line), point);
    }

    __device__ void write(int line, int point, float2 value) const
    {
        write(start_writing(line), point, value);
    }
};

template <int Log2>
using receiver_fft = shared_fft<Log2, LINES_IN_A_SECTOR>;

/* The inverse is the conjugate of the conjugate's transform. Afterwards the block's threads trade their
 * points, so that neighbours hold neighbouring receivers and their stores fill sectors. */
template <int Log2>
__global__ void __launch_bounds__(receiver_fft<Log2>::BLOCK)
    receivers_kernel(const __grid_constant__ receiver_lines lines)
{
    using fft_type = receiver_fft<Log2>;
    constexpr int LINES = fft_type::LINES, THREADS = fft_type::THREADS;
    constexpr int PITCH = fft_type::SIZE + (LINES < 16 ? 16 / LINES : 1);
    extern __shared__ float2 shared_lines[];
    fft_type fft;
    float2 v[POINTS];
    receiver_lines::reading from = lines.start_reading(min(fft_type::line_number(), lines.total - 1));
#pragma unroll
    for (int r = 0; r < POINTS; r++)
        v[r] = conjugate(lines.read(from, fft.t + r * THREADS));
    fft.forward(v);

    __syncthreads();
#pragma unroll
    for (int r = 0; r < POINTS; r++)
        shared_lines[threadIdx.x / THREADS * PITCH + fft.t + r * THREADS] = conjugate(v[r]);
    __syncthreads();
    int own = int(threadIdx.x % LINES), line = int(blockIdx.x) * LINES + own;
    if (line >= lines.total)
        return;
    receiver_lines::writing to = lines.start_writing(line);
#pragma unroll 4
    for (int r = 0, point = int(threadIdx.x / LINES); r < POINTS; r++, point += THREADS)
        lines.write(to, point, shared_lines[own * PITCH + point]);
}

bool is_shared(const stage *tuned)
{
    return tuned->fft_size <= 1 << MOST_RECEIVER_LOG2 &&
           shared_fft_fits(tuned->fft_size, LINES_IN_A_SECTOR * sizeof(float2));
}

bool receivers_launch(const cuda_call *fused)
{
    const stage_call &call = fused->call;
    const receivers &shape = *receivers_of(call.stage);
    int64_t blocks = range_count(call.in_range);
    receiver_lines lines = {shape,
                            static_cast<const float2 *>(call.in),
                            static_cast<float2 *>(call.out),
                            reinterpret_cast<const float *>(call.tables + shape.weights),
                            reinterpret_cast<const receiver *>(call.tables + shape.list),
                            divisor(blocks),
                            divisor(call.stage->out.cells),
                            divisor(shape.count),
                            call.in_range.first,
                            call.out_range.first,
                            int(range_count(call.out_range)),
                            int(call.records * blocks * call.stage->out.cells)};
    if (!is_shared(call.stage))
        return library_fft(*fused, lines, lines.total,
                           [&](const cuda_fft *fft, int) { return cuda_fft_run(fused->lane, fft, true); });
    with_shared_fft<LEAST_SHARED_LOG2>(shape.size, [&](auto log2) {
        if constexpr (log2 <= MOST_RECEIVER_LOG2)
            launch<receivers_kernel<log2>>(receiver_fft<log2>::shape(lines.total), fused->lane->stream,
                                           lines);
    });
    return true;
}

unsigned receivers_traits(const stage *tuned)
{
    return is_shared(tuned) ? 0 : NEEDS_CUFFT;
}

} // namespace

const cuda_stage receivers_cuda = {receivers_launch, receivers_traits};
