/* The values of samples, in the formats that syntax/format.h names. */
#pragma once

#include <math.h>
#include <string.h>

#include "syntax/format.h"

/* Counts the samples that are NaN or infinite once they are float32. */
int64_t format_count_non_finite(struct format format, const void *data, int64_t samples);

/* What stages compute in: float32 or complex64. */
PORTABLE struct format format_native(bool is_complex)
{
    struct format format = {FORMAT_FLOAT, 4, is_complex, false};
    return format;
}

PORTABLE bool format_is_native(struct format format)
{
    return format.kind == FORMAT_FLOAT && format.width == 4 && !format.big_endian;
}

/* Makes every NaN the one that format_encode() gives. */
PORTABLE float format_same_nan(float value)
{
    uint32_t bits = 0x7fc00000U;
    float nan;
    memcpy(&nan, &bits, sizeof nan);
    return value == value ? value : nan;
}

/* An integer is moved to the top of 32 bits, so that one scale serves every width. */
PORTABLE float format_value_of(struct format format, uint32_t code)
{
    code = code << (32 - format_bits(format)) ^ (format.kind == FORMAT_UNSIGNED ? 0x80000000U : 0);
    return (float)(int32_t)code * 0x1p-31F;
}

/* It rounds to nearest, ties to even, and saturates; NaN becomes 0. Either sets `clipped`. */
PORTABLE uint32_t format_code_of(struct format format, float value, bool *clipped)
{
    uint32_t half = 1U << (format_bits(format) - 1);
    float full = (float)half, rounded = rintf(value * full);
    bool inside = rounded >= -full && rounded < full;
    uint32_t code = inside ? (uint32_t)(int32_t)rounded : rounded > 0 ? half - 1 : rounded < 0 ? 0 - half : 0;
    *clipped |= !inside;
    return format.kind == FORMAT_UNSIGNED ? code + half : code;
}

/* A float16 has 10 bits of fraction where a float32 has 23, and an exponent that is less by 112. */
#define HALF_SHIFT 13
#define HALF_REBIAS (112U << 23)
#define HALF_INFINITY 0x7c00U

PORTABLE float format_from_half(uint32_t half)
{
    uint32_t size = half & 0x7fff,
             word = (size << HALF_SHIFT) + (size >= HALF_INFINITY ? 2 : 1) * HALF_REBIAS;
    float value;
    memcpy(&value, &word, sizeof value);
    value = size < 0x400 ? (float)size * 0x1p-24F : value;
    return half & 0x8000 ? -value : value;
}

/* As NumPy rounds. A finite value that becomes infinite sets `clipped`. */
PORTABLE uint32_t format_to_half(float value, bool *clipped)
{
    uint32_t word;
    memcpy(&word, &value, sizeof word);
    uint32_t sign = word >> 16 & 0x8000, size = (word & 0x7fffffff) - HALF_REBIAS;
    if (value != value)
        return 0x7e00;
    if (fabsf(value) < 0x1p-14F)
        return sign | (uint32_t)rintf(fabsf(value) * 0x1p24F);
    size = (size + 0xfff + (size >> HALF_SHIFT & 1)) >> HALF_SHIFT;
    *clipped |= size >= HALF_INFINITY && fabsf(value) < INFINITY;
    return sign | (size < HALF_INFINITY ? size : HALF_INFINITY);
}

/* The functions below convert one real part, held in the low `width` bytes of `bits` as memory has them. */

PORTABLE uint64_t format_swap(struct format format, uint64_t bits)
{
    if (!format.big_endian)
        return bits;
    uint64_t swapped = 0;
    for (int i = 0; i < format.width; i++)
        swapped = swapped << 8 | (bits >> 8 * i & 0xff);
    return swapped;
}

/* `lost` is set when a float64 is too small for float32. */
PORTABLE float format_decode(struct format format, uint64_t bits, bool *lost)
{
    bits = format_swap(format, bits);
    uint32_t word = (uint32_t)bits;
    if (format.width == 8) {
        double wide;
        memcpy(&wide, &bits, sizeof wide);
        *lost |= wide != 0 && fabs(wide) < 0x1p-126;
        return (float)wide;
    }
    if (format.kind == FORMAT_FLOAT && format.width == 2)
        return format_from_half(word);
    if (format.kind == FORMAT_FLOAT) {
        float value;
        memcpy(&value, &word, sizeof value);
        return value;
    }
    return format_value_of(format, word);
}

/* Every NaN leaves as the same one, since which payload survives an addition is the compiler's choice. */
PORTABLE uint64_t format_encode(struct format format, float value, bool *clipped)
{
    if (format.width == 8) {
        double wide = value;
        uint64_t bits;
        memcpy(&bits, &wide, sizeof bits);
        return format_swap(format, value == value ? bits : 0x7ff8000000000000U);
    }
    if (format.kind == FORMAT_FLOAT && format.width == 2)
        return format_swap(format, format_to_half(value, clipped));
    if (format.kind == FORMAT_FLOAT) {
        uint32_t word;
        memcpy(&word, &value, sizeof word);
        return format_swap(format, value == value ? word : 0x7fc00000U);
    }
    return format_swap(format, format_code_of(format, value, clipped));
}
