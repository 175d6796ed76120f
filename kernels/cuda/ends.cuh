/* The two ends of a fused kernel: reading a cuda_source, and writing with a cuda_finish. */
#pragma once

#include "kernels/cuda/arithmetic.cuh"

/* Reads samples of one format. An integer is made unsigned, dropped into the low bits of a float whose last
 * place has the right weight, and has that float's own value taken off: exact, and with no conversion. */
template <class Raw, bool Complex>
struct reader {
    const Raw *data;
    uint32_t flip;

    __device__ float2 decode(Raw raw) const
    {
        constexpr int WIDTH = sizeof(Raw) / (Complex ? 2 : 1);
        if constexpr (WIDTH == 4) {
            return widen(raw);
        } else {
            /* In 256.0F, bit 15 weighs 1; in 65536.0F, bit 7 does. */
            constexpr uint32_t WIDE = 0x43800000, NARROW = 0x47800000;
            uint32_t bits = raw;
            if constexpr (WIDTH == 1)
                return {__uint_as_float((bits & 0xff) ^ (NARROW | flip >> 8)) - 65537,
                        Complex ? __uint_as_float((bits & 0xff00) ^ (WIDE | flip)) - 257 : 0};
            else
                return {__uint_as_float((bits & 0xffff) ^ (WIDE | flip)) - 257,
                        Complex ? __uint_as_float(bits >> 16 ^ (WIDE | flip)) - 257 : 0};
        }
    }

    /* What decodes to 0. */
    __device__ Raw zero() const
    {
        constexpr int WIDTH = sizeof(Raw) / (Complex ? 2 : 1);
        if constexpr (WIDTH == 4)
            return Raw{};
        else
            return Raw(flip ? 0 : WIDTH == 1 ? 0x80808080 : 0x80008000);
    }

    __device__ Raw load(int index) const
    {
        return __ldg(data + index);
    }

    __device__ float2 operator[](int index) const
    {
        return decode(load(index));
    }

    __device__ reader operator+(int offset) const
    {
        return {data + offset, flip};
    }
};

/* Calls `body` with a reader of the samples from `origin` on. The format is tested here, once, and not in the
 * body's loops. */
template <class Body>
__device__ __forceinline__ void with_reader(const void *data, format kind, int origin, Body body)
{
    uint32_t flip = kind.kind == FORMAT_SIGNED ? 0x8000 : 0;
    if (kind.is_complex && kind.width == 4)
        body(reader<float2, true>{static_cast<const float2 *>(data) + origin, 0});
    else if (kind.is_complex && kind.width == 2)
        body(reader<uint32_t, true>{static_cast<const uint32_t *>(data) + origin, flip});
    else if (kind.is_complex)
        body(reader<uint16_t, true>{static_cast<const uint16_t *>(data) + origin, flip});
    else if (kind.width == 4)
        body(reader<float, false>{static_cast<const float *>(data) + origin, 0});
    else if (kind.width == 2)
        body(reader<uint16_t, false>{static_cast<const uint16_t *>(data) + origin, flip});
    else
        body(reader<uint8_t, false>{static_cast<const uint8_t *>(data) + origin, flip});
}

/* The same for one cell of one record, whose items are source.cells apart. */
template <class Body>
__device__ void with_reader(const cuda_source &source, int record, int cell, Body body)
{
    with_reader(source.data, source.format, record * source.count * source.cells + cell, body);
}

/* One value, unshifted. `item` counts from source.first, and outside the source gives zero. */
__device__ inline float2 source_at(const cuda_source &source, int record, int cell, int64_t item)
{
    float2 value = {0, 0};
    if (item >= 0 && item < source.count)
        with_reader(source, record, cell, [&](auto read) { value = read[int(item) * source.cells]; });
    return value;
}

struct shifter {
    bool shifts;
    oscillator step;
};

/* Loads a group before using any of it, so that the latencies overlap. The items' indices share their high
 * word, whose part of the phase is `base`; that leaves two multiplications for each. */
template <bool Shifts, class Read, class Value>
struct stager {
    Read read;
    Value *to;
    int stride, step, pitch; /* in items, in the source and in `to` */
    oscillator tuned;
    uint32_t low, base;

    template <int Length>
    __device__ void group()
    {
        decltype(read.load(0)) raw[Length];
#pragma unroll
        for (int i = 0; i < Length; i++)
            raw[i] = read.load(i * step);
#pragma unroll
        for (int i = 0; i < Length; i++, low += stride, to += pitch) {
            float2 value = read.decode(raw[i]);
            *to = narrow<Value>(Shifts ? value * rotor(base + oscillator_phase(tuned, low)) : value);
        }
        read = read + Length * step;
    }

    __device__ void all(int count)
    {
#pragma unroll 1
        for (; count >= 8; count -= 8)
            group<8>();
        if (count & 4)
            group<4>();
        if (count & 2)
            group<2>();
        if (count & 1)
            group<1>();
    }
};

/* Stages `count` values: item first + i*stride goes to to[i*pitch]. */
template <class Value>
__device__ void source_stage(const cuda_source &source, shifter tuner, int record, int cell, int first,
                             int stride, int count, Value *to, int pitch)
{
    constexpr bool COMPLEX = sizeof(Value) == sizeof(float2);
    for (; count > 0 && first + (count - 1) * stride >= source.count; count--)
        to[(count - 1) * pitch] = Value{};
    for (; count > 0 && first < 0; count--, first += stride, to += pitch)
        *to = Value{};
    int64_t index = source.first + first;
    uint32_t low = uint32_t(index);
    if (COMPLEX && tuner.shifts && low + uint32_t(count * stride) < low) {
#pragma unroll 1
        for (int i = 0; i < count; i++)
            to[i * pitch] = narrow<Value>(
                shifted(source_at(source, record, cell, first + i * stride), tuner.step, index + i * stride));
        return;
    }
    with_reader(source, record, cell, [&](auto read) {
        using Read = decltype(read);
        read = read + first * source.cells;
        int step = stride * source.cells;
        if (COMPLEX && tuner.shifts)
            stager<COMPLEX, Read, Value>{read,  to,         stride, step,
                                         pitch, tuner.step, low,    oscillator_phase(tuner.step, index - low)}
                .all(count);
        else
            stager<false, Read, Value>{read, to, stride, step, pitch}.all(count);
    });
}

struct sink {
    void *data;
    tally *counts;
    cuda_finish finish;
    bool is_complex; /* before the finish */
    bool watches;

    explicit sink(const cuda_call &call)
        : data(call.call.out), counts(call.call.tally), finish(call.finish),
          is_complex(call.call.stage->out.format.is_complex), watches(call.source.watched)
    {
    }

    /* For an array within a stage, which is stored as it is. */
    sink(void *array, bool holds_complex)
        : data(array), counts(nullptr), finish(FINISH_NONE), is_complex(holds_complex), watches(false)
    {
    }

    /* The kernels that unpack their source themselves are linear, so non-finite input shows in their output,
     * where there is less to test. The host counts it afterwards, so a false alarm is harmless. */
    __device__ void watch(float2 value) const
    {
        if (watches && !is_finite(value))
            counts->non_finite = 1;
    }

    /* Calls `body` with a function (index, value) that finishes and stores. */
    template <class Body>
    __device__ void with_writer(Body body) const
    {
        float *reals = static_cast<float *>(data);
        auto trim = [&](float2 value) { return float2{value.x, is_complex ? value.y : 0}; };
        /* A store for each underflow would turn every write into a branch. */
        unsigned underflows = 0, overflows = 0;
        if (finish == FINISH_POWER)
            body([&](int index, float2 value) {
                value = trim(value);
                float result = power(value);
                reals[index] = result;
                underflows |= map_underflows(result, value.x, value.y);
                overflows |= map_overflows(result);
            });
        else if (finish == FINISH_MAGNITUDE)
            body([&](int index, float2 value) { reals[index] = magnitude(trim(value)); });
        else if (is_complex)
            body([&](int index, float2 value) { static_cast<float2 *>(data)[index] = value; });
        else
            body([&](int index, float2 value) { reals[index] = value.x; });
        if (underflows)
            counts->underflow = 1;
        if (overflows)
            counts->overflow = 1;
    }

    __device__ void put(int index, float2 value) const
    {
        watch(value);
        with_writer([&](auto write) { write(index, value); });
    }
};

/* Divides numbers below 2^30 by a multiplication and a shift. */
struct divisor {
    int value;
    uint32_t reciprocal, shift = 30;

    explicit divisor(int64_t by) : value(int(by))
    {
        while (int64_t(1) << (shift - 30) < by)
            shift++;
        reciprocal = uint32_t(divide_up(int64_t(1) << shift, by));
    }

    __device__ int quotient(int number) const
    {
        return int(uint64_t(uint32_t(number)) * reciprocal >> shift);
    }
};

/* Splits the number of something that runs through [record][step][cell]. */
struct position {
    int record, step, cell;

    __device__ position(int of_record, int of_cell) : record(of_record), step(0), cell(of_cell)
    {
    }

    __device__ position(int number, const divisor &steps, const divisor &cells)
    {
        int row = cells.quotient(number);
        cell = number - row * cells.value;
        record = steps.quotient(row);
        step = row - record * steps.value;
    }

    __device__ position(int number, int steps, int cells)
    {
        int row = cells == 1 ? number : int(unsigned(number) / unsigned(cells));
        cell = number - row * cells;
        record = row < steps ? 0 : int(unsigned(row) / unsigned(steps));
        step = row - record * steps;
    }
};
