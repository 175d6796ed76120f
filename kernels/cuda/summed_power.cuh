/* Adding up the powers of spectra within their kernel, with the bits of `power` and a partial stage. */
#pragma once

#include "kernels/cuda/ends.cuh"

extern "C" {
#include "kernels/stages/reduce.h"
}

/* What a total is before its first power. */
__device__ inline float empty_total(reduce_op op)
{
    return op == REDUCE_MIN ? INFINITY : 0;
}

template <int Count>
__device__ void add_powers(reduce_op op, const float2 *v, float *totals, tally *counts)
{
    float powers[Count], least = INFINITY;
#pragma unroll
    for (int i = 0; i < Count; i++)
        least = fminf(least, powers[i] = power(v[i]));
    if (map_underflows(least, 1, 1)) {
#pragma unroll
        for (int i = 0; i < Count; i++)
            checked_power(v[i], counts);
    }
    if (op == REDUCE_MAX || op == REDUCE_MIN) {
#pragma unroll
        for (int i = 0; i < Count; i++)
            totals[i] = REDUCE_COMBINE(op, totals[i], powers[i]);
    } else {
#pragma unroll
        for (int i = 0; i < Count; i++)
            totals[i] += powers[i];
    }
}

__device__ inline void write_total(const sink &out, int index, float total)
{
    static_cast<float *>(out.data)[index] = total;
    if (map_overflows(total))
        out.counts->overflow = 1;
}
