/* A thread owns a few cells, a block apart, and runs each step over all of them, so that the choice of
 * format and step is paid for once. Memory bandwidth limits it. */
#include "kernels/cuda/ends.cuh"

namespace
{

constexpr int CELLS = 8;

struct map_job {
    map steps;
    cuda_source source;
    format out_format;
    void *out;
    tally *counts;
    int first_step;
    int skipped;          /* items of each record before the output */
    divisor items, cells; /* of each record of the output */
    int total;            /* cells in all */
};

template <class Part>
struct alignas(2 * sizeof(Part)) pair {
    Part re, im;
};

template <class Body>
__device__ void with_width(format layout, Body body)
{
    if (format_is_native(layout))
        body(uint32_t{}, format_native(layout.is_complex));
    else if (layout.width == 4)
        body(uint32_t{}, format{layout.kind, 4, layout.is_complex, layout.big_endian});
    else if (layout.width == 2)
        body(uint16_t{}, format{layout.kind, 2, layout.is_complex, layout.big_endian});
    else if (layout.width == 1)
        body(uint8_t{}, format{layout.kind, 1, layout.is_complex, false});
    else
        body(uint64_t{}, format{FORMAT_FLOAT, 8, layout.is_complex, layout.big_endian});
}

__device__ float checked_log10(float value, float floor, tally *counts)
{
    if (map_is_under_floor(value, floor))
        counts->underflow = 1;
    return map_log10(value, floor);
}

__device__ float2 apply(map_code code, const map_step &step, float2 v, int64_t item, tally *counts)
{
    switch (code) {
    case MAP_SHIFT:
        return shifted(v, step.oscillator, item);
    case MAP_GAIN:
        if (step.gain != 0 && map_underflows((fabsf(v.x) + fabsf(v.y)) * fabsf(step.gain), v.x, v.y))
            counts->underflow = 1;
        if (map_overflows(fmaxf(fabsf(v.x), fabsf(v.y)) * step.gain))
            counts->overflow = 1;
        return step.gain * v;
    case MAP_POWER:
        return widen(checked_power(v, counts));
    case MAP_MAGNITUDE:
        return widen(magnitude(v));
    case MAP_REAL:
        return widen(v.x);
    case MAP_IMAG:
        return widen(v.y);
    case MAP_ANGLE:
        return widen(map_angle(v.x, v.y));
    case MAP_CONJ:
        return {v.x, -v.y};
    case MAP_DB_OF_POWER:
        return widen(10 * checked_log10(v.x, MAP_POWER_FLOOR, counts));
    default:
        return widen(20 * checked_log10(magnitude(v), MAP_AMPLITUDE_FLOOR, counts));
    }
}

__device__ void unpack(const map_job &job, const int *from, float2 *v)
{
    bool lost = false, finite = true;
    with_width(job.source.format, [&](auto part, format layout) {
        using Part = decltype(part);
        pair<Part> raw[CELLS];
#pragma unroll
        for (int i = 0; i < CELLS; i++)
            raw[i] = layout.is_complex ? static_cast<const pair<Part> *>(job.source.data)[from[i]]
                                       : pair<Part>{static_cast<const Part *>(job.source.data)[from[i]], 0};
#pragma unroll
        for (int i = 0; i < CELLS; i++) {
            v[i] = {format_decode(layout, raw[i].re, &lost),
                    layout.is_complex ? format_decode(layout, raw[i].im, &lost) : 0};
            finite &= is_finite(v[i]);
        }
    });
    if (lost)
        job.counts->underflow = 1;
    if (!finite && job.steps.reads_input)
        job.counts->non_finite = 1;
}

__device__ void pack(const map_job &job, int first, const float2 *v)
{
    unsigned clips = 0;
    with_width(job.out_format, [&](auto part, format layout) {
        using Part = decltype(part);
#pragma unroll
        for (int i = 0; i < CELLS; i++) {
            int index = first + i * BLOCK_THREADS;
            bool clipped = false;
            Part re = Part(format_encode(layout, v[i].x, &clipped));
            if (index < job.total && layout.is_complex)
                static_cast<pair<Part> *>(job.out)[index] = {re,
                                                             Part(format_encode(layout, v[i].y, &clipped))};
            else if (index < job.total)
                static_cast<Part *>(job.out)[index] = re;
            clips += clipped && index < job.total;
        }
    });
    count_clips(clips, job.counts);
}

__global__ void __launch_bounds__(BLOCK_THREADS, 4) map_kernel(const __grid_constant__ map_job job)
{
    int first = int(blockIdx.x * BLOCK_THREADS * CELLS + threadIdx.x), items[CELLS], from[CELLS];
    float2 v[CELLS];
#pragma unroll
    for (int i = 0; i < CELLS; i++) {
        position at(min(first + i * BLOCK_THREADS, job.total - 1), job.items, job.cells);
        items[i] = job.skipped + at.step;
        from[i] = (at.record * job.source.count + items[i]) * job.source.cells + at.cell;
    }
    unpack(job, from, v);
    for (int step = job.first_step; step < job.steps.count; step++) {
#pragma unroll
        for (int code = 0; code <= MAP_DB_OF_AMPLITUDE; code++) {
            if (code != job.steps.steps[step].code)
                continue;
#pragma unroll
            for (int i = 0; i < CELLS; i++)
                v[i] = apply(map_code(code), job.steps.steps[step], v[i], job.source.first + items[i],
                             job.counts);
        }
    }
    pack(job, first, v);
}

bool map_launch(const cuda_call *fused)
{
    const stage_call &call = fused->call;
    int items = int(range_count(call.out_range));
    map_job job = {*map_of(call.stage),
                   fused->source,
                   call.stage->out.format,
                   call.out,
                   call.tally,
                   call.fused.steps_done,
                   int(call.out_range.first - fused->source.first),
                   divisor(items),
                   divisor(fused->source.cells),
                   int(call.records) * items * fused->source.cells};
    launch<map_kernel>(one_thread_each(divide_up(job.total, CELLS)), fused->lane->stream, job);
    return true;
}

} // namespace

const cuda_stage map_cuda = {map_launch, nullptr};
