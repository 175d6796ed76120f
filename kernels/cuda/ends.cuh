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
            constexpr uint32_t CARRIER = WIDTH == 1 ? 0x47800000 : 0x43800000;
            constexpr float ZERO = WIDTH == 1 ? 65537.0F : 257.0F;
            uint32_t bits = raw ^ flip;
            float re = __uint_as_float(__byte_perm(bits, CARRIER, WIDTH == 1 ? 0x7650 : 0x7610));
            float im = __uint_as_float(__byte_perm(bits, CARRIER, WIDTH == 1 ? 0x7651 : 0x7632));
            return {re - ZERO, Complex ? im - ZERO : 0};
        }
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

/* Calls `body` with a reader of one cell of one record, whose items are source.cells apart. The format is
 * tested here, once, and not in the body's loops. */
template <class Body>
__device__ void with_reader(const cuda_source &source, int record, int cell, Body body)
{
    int origin = record * source.count * source.cells + cell;
    bool is_signed = source.format.kind == FORMAT_SIGNED;
    uint32_t flip8 = is_signed ? 0x8080 : 0, flip16 = is_signed ? 0x80008000 : 0;
    const void *data = source.data;
    switch (source.format.is_complex ? source.format.width : -source.format.width) {
    case 4:
        return body(reader<float2, true>{static_cast<const float2 *>(data) + origin, 0});
    case 2:
        return body(reader<uint32_t, true>{static_cast<const uint32_t *>(data) + origin, flip16});
    case 1:
        return body(reader<uint16_t, true>{static_cast<const uint16_t *>(data) + origin, flip8});
    case -4:
        return body(reader<float, false>{static_cast<const float *>(data) + origin, 0});
    case -2:
        return body(reader<uint16_t, false>{static_cast<const uint16_t *>(data) + origin, flip16});
    default:
        return body(reader<uint8_t, false>{static_cast<const uint8_t *>(data) + origin, flip8});
    }
}

/* One value, unmixed. `item` counts from source.first, and outside the source gives zero. */
__device__ inline float2 source_at(const cuda_source &source, int record, int cell, int64_t item)
{
    float2 value = {0, 0};
    if (item >= 0 && item < source.count)
        with_reader(source, record, cell, [&](auto read) { value = read[int(item) * source.cells]; });
    return value;
}

/* Stages `count` values, mixed if the source says so: item first + i*stride goes to to[i*pitch]. Loads are
 * issued in groups, so that their latencies overlap. */
template <class Value>
__device__ void source_stage(const cuda_source &source, int record, int cell, int first, int stride,
                             int count, Value *to, int pitch)
{
    constexpr int GROUP = 8;
    with_reader(source, record, cell, [&](auto read) {
        for (int done = 0; done < count; done += GROUP, first += GROUP * stride, to += GROUP * pitch) {
            decltype(read.load(0)) raw[GROUP];
#pragma unroll
            for (int i = 0; i < GROUP; i++)
                raw[i] = read.load(int(min(unsigned(first + i * stride), unsigned(source.count - 1))) *
                                   source.cells);
#pragma unroll
            for (int i = 0; i < GROUP; i++) {
                int item = first + i * stride;
                float2 value = read.decode(raw[i]);
                if (sizeof(Value) == sizeof(float2) && source.mixes)
                    value = mix(value, source.oscillator, source.first + item);
                if (done + i < count)
                    to[i * pitch] = unsigned(item) < unsigned(source.count) ? narrow<Value>(value) : Value{};
            }
        }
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

    /* The stages that fold their source in are linear, so non-finite input shows in their output, where there
     * is less to test. The host counts it afterwards, so a false alarm is harmless. */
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
        if (finish == FINISH_POWER)
            body([&](int index, float2 value) { reals[index] = checked_power(trim(value), counts); });
        else if (finish == FINISH_MAGNITUDE)
            body([&](int index, float2 value) { reals[index] = magnitude(trim(value)); });
        else if (is_complex)
            body([&](int index, float2 value) { static_cast<float2 *>(data)[index] = value; });
        else
            body([&](int index, float2 value) { reals[index] = value.x; });
    }

    __device__ void put(int index, float2 value) const
    {
        watch(value);
        with_writer([&](auto write) { write(index, value); });
    }
};

/* Splits the number of something that runs through [record][step][cell]. */
struct place {
    int record, step, cell;

    __device__ place(int number, int steps, int cells)
    {
        int row = cells == 1 ? number : int(unsigned(number) / unsigned(cells));
        cell = number - row * cells;
        record = row < steps ? 0 : int(unsigned(row) / unsigned(steps));
        step = row - record * steps;
    }
};
