/* Complex arithmetic, and the pointwise steps that are fused into other kernels. */
#pragma once

#include "kernels/cuda/launch.cuh"

__device__ inline float2 operator+(float2 a, float2 b)
{
    return {a.x + b.x, a.y + b.y};
}

__device__ inline float2 operator-(float2 a, float2 b)
{
    return {a.x - b.x, a.y - b.y};
}

__device__ inline float2 operator*(float a, float2 b)
{
    return {a * b.x, a * b.y};
}

__device__ inline float2 operator*(float2 a, float2 b)
{
    return {fmaf(a.x, b.x, -(a.y * b.y)), fmaf(a.x, b.y, a.y * b.x)};
}

/* weight * x + sum */
__device__ inline float multiply_add(float weight, float x, float sum)
{
    return fmaf(weight, x, sum);
}

__device__ inline float2 multiply_add(float weight, float2 x, float2 sum)
{
    return {fmaf(weight, x.x, sum.x), fmaf(weight, x.y, sum.y)};
}

__device__ inline float2 multiply_add(float2 weight, float x, float2 sum)
{
    return multiply_add(x, weight, sum);
}

__device__ inline float2 multiply_add(float2 weight, float2 x, float2 sum)
{
    return multiply_add(weight.y, float2{-x.y, x.x}, multiply_add(weight.x, x, sum));
}

/* For kernels that are written once for real and for complex values. */
__device__ inline float2 widen(float value)
{
    return {value, 0};
}

__device__ inline float2 widen(float2 value)
{
    return value;
}

template <class Value>
__device__ Value narrow(float2 value)
{
    if constexpr (sizeof(Value) == sizeof(float))
        return value.x;
    else
        return value;
}

template <class Value>
__device__ Value conjugate(Value value)
{
    return narrow<Value>({widen(value).x, -widen(value).y});
}

/* exp(2j pi phase / 2^32). The hardware's sine is good to 4e-7 within half a turn of 0. */
__device__ inline float2 rotor(uint32_t phase)
{
    float2 result;
    __sincosf(float(int32_t(phase)) * RADIANS_PER_PHASE_UNIT, &result.y, &result.x);
    return result;
}

__device__ inline float2 shifted(float2 value, oscillator step, int64_t index)
{
    return value * rotor(oscillator_phase(step, index));
}

__device__ inline float power(float2 value)
{
    return fmaf(value.x, value.x, value.y * value.y);
}

__device__ inline float checked_power(float2 value, tally *counts)
{
    float result = power(value);
    if (map_underflows(result, value.x, value.y))
        counts->underflow = 1;
    if (map_overflows(result))
        counts->overflow = 1;
    return result;
}

__device__ inline float magnitude(float2 value)
{
    float square = power(value);
    return square > 0x1p-100F && square < 0x1p100F ? sqrtf(square) : hypotf(value.x, value.y);
}

__device__ inline bool is_finite(float2 value)
{
    return isfinite(value.x) && isfinite(value.y);
}

/* Every thread of the warp must call this. */
__device__ inline void count_clips(unsigned clips, tally *counts)
{
    if (!__any_sync(WHOLE_WARP, clips))
        return;
    for (int distance = WARP / 2; distance; distance /= 2)
        clips += __shfl_down_sync(WHOLE_WARP, clips, distance);
    if (threadIdx.x % WARP == 0)
        atomicAdd(&counts->clipped, clips);
}
