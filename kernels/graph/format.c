#include "kernels/graph/format.h"

#include <stdio.h>
#include <strings.h>

static const struct {
    const char *name;
    uint8_t kind, width;
} scalars[] = {
    {"f32", FORMAT_FLOAT, 4},    {"f64", FORMAT_FLOAT, 8},    {"i8", FORMAT_SIGNED, 1},
    {"i16", FORMAT_SIGNED, 2},   {"i32", FORMAT_SIGNED, 4},   {"u8", FORMAT_UNSIGNED, 1},
    {"u16", FORMAT_UNSIGNED, 2}, {"u32", FORMAT_UNSIGNED, 4}, {"s8", FORMAT_SIGNED, 1},
    {"s16", FORMAT_SIGNED, 2},   {"s32", FORMAT_SIGNED, 4},
};

int format_parse(const char *text, struct format *format, struct error *error)
{
    bool is_complex = strncasecmp(text, "c", 1) == 0;
    for (size_t i = 0; (is_complex || strncasecmp(text, "r", 1) == 0) && i < ARRAY_LENGTH(scalars); i++) {
        size_t length = strlen(scalars[i].name);
        if (strncasecmp(text + 1, scalars[i].name, length) != 0)
            continue;
        const char *order = text + 1 + length;
        bool big_endian = strcasecmp(order, "_be") == 0;
        if (*order && !big_endian && strcasecmp(order, "_le") != 0)
            break;
        *format = (struct format){scalars[i].kind, scalars[i].width, is_complex,
                                  big_endian && scalars[i].width > 1};
        return 0;
    }
    return error_set(
        error, -EINVAL,
        "unknown sample format '%.40s'; write c (complex) or r (real), then u8, i8, u16, i16, u32, "
        "i32, f32 or f64, then _be if it is big-endian: cu8, ci16, rf32, ri16_be",
        text);
}

struct format_name format_name(struct format format)
{
    struct format_name name;
    const char *order = format.big_endian ? "_be" : "_le";
    snprintf(name.text, sizeof name.text, "%c%c%d%s", format.is_complex ? 'c' : 'r', "fiu"[format.kind],
             8 * format.width, format.width > 1 ? order : "");
    return name;
}

int64_t format_count_non_finite(struct format format, const void *data, int64_t samples)
{
    const char *at = data;
    int64_t count = 0;
    for (int64_t i = 0; i < samples; i++) {
        bool finite = true, lost = false;
        for (int part = 0; part < format_parts(format); part++, at += format.width) {
            uint64_t bits = 0;
            memcpy(&bits, at, format.width);
            finite &= isfinite(format_decode(format, bits, &lost)) != 0;
        }
        count += !finite;
    }
    return count;
}
