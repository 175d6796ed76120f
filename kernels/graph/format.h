/* Sample formats: the SigMF datatypes. */
#pragma once

#include <math.h>
#include <string.h>

#include "base/error.h"

enum format_kind {
    FORMAT_FLOAT,
    FORMAT_SIGNED,
    FORMAT_UNSIGNED,
};

struct format {
    uint8_t kind;  /* enum format_kind */
    uint8_t width; /* bytes in one real part: 1, 2, 4 or 8 */
    bool is_complex;
    bool big_endian;
};

struct format_name {
    char text[16];
};

/* Takes a SigMF datatype, or an alias: `s` for `i`, and no suffix for little-endian. */
int format_parse(const char *text, struct format *format, struct error *error);
struct format_name format_name(struct format format);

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

PORTABLE int format_parts(struct format format)
{
    return format.is_complex ? 2 : 1;
}

PORTABLE int format_sample_bytes(struct format format)
{
    return format.width * format_parts(format);
}

/* Makes every NaN the one that format_encode() gives. */
PORTABLE float format_same_nan(float value)
{
    uint32_t bits = 0x7fc00000U;
    float nan;
    memcpy(&nan, &bits, sizeof nan);
    return value == value ? value : nan;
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

/* An integer is moved to the top of 32 bits, so that one scale serves every width. `lost` is set when a
 * float64 is too small for float32. */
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
    if (format.kind == FORMAT_FLOAT) {
        float value;
        memcpy(&value, &word, sizeof value);
        return value;
    }
    word = word << (32 - 8 * format.width) ^ (format.kind == FORMAT_UNSIGNED ? 0x80000000U : 0);
    return (float)(int32_t)word * 0x1p-31F;
}

/* Integers round to nearest, ties to even, and saturate; NaN becomes 0. Either sets `clipped`. Every NaN
 * leaves as the same one, since which payload survives an addition is the compiler's choice. */
PORTABLE uint64_t format_encode(struct format format, float value, bool *clipped)
{
    if (format.width == 8) {
        double wide = value;
        uint64_t bits;
        memcpy(&bits, &wide, sizeof bits);
        return format_swap(format, value == value ? bits : 0x7ff8000000000000U);
    }
    if (format.kind == FORMAT_FLOAT) {
        uint32_t word;
        memcpy(&word, &value, sizeof word);
        return format_swap(format, value == value ? word : 0x7fc00000U);
    }
    uint32_t half = 1U << (8 * format.width - 1);
    float full = (float)half, rounded = rintf(value * full);
    bool inside = rounded >= -full && rounded < full;
    uint32_t word = inside ? (uint32_t)(int32_t)rounded : rounded > 0 ? half - 1 : rounded < 0 ? 0 - half : 0;
    *clipped |= !inside;
    return format_swap(format, format.kind == FORMAT_UNSIGNED ? word + half : word);
}
