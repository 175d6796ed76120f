/* Small DFTs in registers, of which the FFTs are made. */
#pragma once

#include "kernels/cuda/arithmetic.cuh"

/* value * exp(-2j pi sixteenths / 16), where that is a constant. */
__device__ inline float2 turn(float2 value, int sixteenths)
{
    constexpr float COSINES[] = {1, 0.92387953251128674F, 0.70710678118654752F, 0.38268343236508977F, 0};
    int part = sixteenths % 4;
    if (part == 2)
        value = COSINES[2] * float2{value.x + value.y, value.y - value.x};
    else if (part)
        value = value * float2{COSINES[part], -COSINES[4 - part]};
    if (sixteenths & 4)
        value = {value.y, -value.x};
    return sixteenths & 8 ? float2{-value.x, -value.y} : value;
}

/* exp(-1j pi half_turns), to the last place or so. */
__device__ inline float2 exact_rotor(float half_turns)
{
    float2 result;
    sincospif(-half_turns, &result.y, &result.x);
    return result;
}

/* The DFT of v[0], v[Stride], ..., in place and in order. The radix is a power of two up to 16; or 3, 5 or 7;
 * or a product of those with no factor in common. */
template <int Radix, int Stride>
__device__ void butterfly(float2 *v);

template <int Radix, int Stride>
__device__ void power_of_two_butterfly(float2 *v)
{
    constexpr int OUTER = Radix == 16 ? 4 : 2, INNER = Radix / OUTER;
    float2 result[Radix];
#pragma unroll
    for (int n = 0; n < OUTER; n++) {
        butterfly<INNER, OUTER * Stride>(v + n * Stride);
#pragma unroll
        for (int k = 1; k < INNER; k++)
            v[(n + OUTER * k) * Stride] = turn(v[(n + OUTER * k) * Stride], n * k * 16 / Radix);
    }
#pragma unroll
    for (int k = 0; k < INNER; k++) {
        butterfly<OUTER, Stride>(v + OUTER * k * Stride);
#pragma unroll
        for (int n = 0; n < OUTER; n++)
            result[k + INNER * n] = v[(n + OUTER * k) * Stride];
    }
#pragma unroll
    for (int k = 0; k < Radix; k++)
        v[k * Stride] = result[k];
}

/* exp(2j pi k / Prime), for 0 < k < Prime. */
template <int Prime>
__device__ float2 prime_root(int k)
{
    constexpr float2 ROOTS[3][3] = {
        {{-0.5F, 0.86602540378443865F}},
        {{0.30901699437494742F, 0.95105651629515357F}, {-0.80901699437494742F, 0.58778525229247313F}},
        {{0.62348980185873353F, 0.78183148246802981F},
         {-0.22252093395631440F, 0.97492791218182361F},
         {-0.90096886790241913F, 0.43388373911755812F}}};
    return 2 * k < Prime ? ROOTS[Prime / 2 - 1][k - 1] : conjugate(ROOTS[Prime / 2 - 1][Prime - k - 1]);
}

/* Inputs n and Prime - n share their cosines, and so do those outputs. */
template <int Prime, int Stride>
__device__ void prime_butterfly(float2 *v)
{
    constexpr int PAIRS = Prime / 2;
    float2 zeroth = v[0], sums[PAIRS], differences[PAIRS];
#pragma unroll
    for (int n = 1; n <= PAIRS; n++) {
        sums[n - 1] = v[n * Stride] + v[(Prime - n) * Stride];
        differences[n - 1] = v[n * Stride] - v[(Prime - n) * Stride];
        v[0] = v[0] + sums[n - 1];
    }
#pragma unroll
    for (int k = 1; k <= PAIRS; k++) {
        float2 even = zeroth, odd;
#pragma unroll
        for (int n = 1; n <= PAIRS; n++) {
            float2 root = prime_root<Prime>(n * k % Prime);
            even = multiply_add(root.x, sums[n - 1], even);
            odd = n == 1 ? root.y * differences[0] : multiply_add(root.y, differences[n - 1], odd);
        }
        v[k * Stride] = {even.x + odd.y, even.y - odd.x};
        v[(Prime - k) * Stride] = {even.x - odd.y, even.y + odd.x};
    }
}

/* Good and Thomas's: factors with nothing in common need no twiddles, only another order. */
template <int A, int B, int Stride>
__device__ void coprime_butterfly(float2 *v)
{
    float2 grid[A * B];
#pragma unroll
    for (int i = 0; i < A * B; i++)
        grid[i] = v[(i / B * B + i % B * A) % (A * B) * Stride];
#pragma unroll
    for (int a = 0; a < A; a++)
        butterfly<B, 1>(grid + a * B);
#pragma unroll
    for (int b = 0; b < B; b++)
        butterfly<A, B>(grid + b);
#pragma unroll
    for (int k = 0; k < A * B; k++)
        v[k * Stride] = grid[k % A * B + k % B];
}

template <int Radix, int Stride>
__device__ void butterfly(float2 *v)
{
    constexpr int PRIME = Radix % 7 == 0 ? 7 : Radix % 5 == 0 ? 5 : Radix % 3 == 0 ? 3 : 2;
    if constexpr (Radix == 2) {
        float2 difference = v[0] - v[Stride];
        v[0] = v[0] + v[Stride];
        v[Stride] = difference;
    } else if constexpr (PRIME == 2) {
        power_of_two_butterfly<Radix, Stride>(v);
    } else if constexpr (PRIME == Radix) {
        prime_butterfly<Radix, Stride>(v);
    } else {
        coprime_butterfly<PRIME, Radix / PRIME, Stride>(v);
    }
}
