#include "syntax/format.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

static const struct {
    const char *name;
    struct format format;
} devices[] = {
    {"uhd12", {FORMAT_SIGNED, .is_complex = true, .big_endian = true, .packed_bits = 12, .in_words = true}},
    {"airspy12", {FORMAT_UNSIGNED, .big_endian = true, .packed_bits = 12, .in_words = true}},
};

static const int float_bits[] = {16, 32, 64, 0}, integer_bits[] = {1, 2, 4, 8, 10, 12, 14, 16, 24, 32, 0};

static struct format format_of(enum format_kind kind, int bits, bool is_complex, bool big_endian)
{
    bool is_packed = bits % 8 || bits == 24;
    return (struct format){.kind = (uint8_t)kind,
                           .width = (uint8_t)(is_packed ? 0 : bits / 8),
                           .is_complex = is_complex,
                           .big_endian = big_endian && bits != 8,
                           .packed_bits = (uint8_t)(is_packed ? bits : 0)};
}

static bool parse_datatype(const char *text, struct format *format)
{
    int shape = tolower((unsigned char)text[0]), letter = shape ? tolower((unsigned char)text[1]) : 0;
    if ((shape != 'c' && shape != 'r') || (letter != 'f' && letter != 'u' && letter != 'i' && letter != 's'))
        return false;
    enum format_kind kind = letter == 'f' ? FORMAT_FLOAT : letter == 'u' ? FORMAT_UNSIGNED : FORMAT_SIGNED;
    static const char *const orders[] = {"", "_le", "_be"};
    for (const int *bits = kind == FORMAT_FLOAT ? float_bits : integer_bits; *bits; bits++) {
        for (size_t order = 0; order < ARRAY_LENGTH(orders); order++) {
            struct format_name rest;
            snprintf(rest.text, sizeof rest.text, "%d%s", *bits, orders[order]);
            if (strcasecmp(text + 2, rest.text) != 0)
                continue;
            *format = format_of(kind, *bits, shape == 'c', order == 2);
            return true;
        }
    }
    return false;
}

int format_parse(const char *text, struct format *format, struct error *error)
{
    for (size_t i = 0; i < ARRAY_LENGTH(devices); i++) {
        if (strcasecmp(text, devices[i].name) == 0) {
            *format = devices[i].format;
            return 0;
        }
    }
    if (parse_datatype(text, format))
        return 0;
    return error_set(
        error, -EINVAL,
        "unknown sample format '%.40s'; write c (complex) or r (real), then f16, f32 or f64, or u or i "
        "with 1, 2, 4, 8, 10, 12, 14, 16, 24 or 32 bits, then _be if it is big-endian: cu8, ci16, rf32, "
        "ri12_be",
        text);
}

struct format_name format_name(struct format format)
{
    struct format_name name;
    const char *order = format.big_endian ? "_be" : "_le";
    snprintf(name.text, sizeof name.text, "%c%c%d%s", format.is_complex ? 'c' : 'r', "fiu"[format.kind],
             format_bits(format), format.width == 1 ? "" : order);
    for (size_t i = 0; format.in_words && i < ARRAY_LENGTH(devices); i++)
        if (devices[i].format.kind == format.kind)
            snprintf(name.text, sizeof name.text, "%s", devices[i].name);
    return name;
}

int format_pack_items(struct format format, int64_t cells)
{
    int64_t whole = format.in_words ? 32 : 8,
            bits = cells % whole * format_parts(format) * format_bits(format);
    int items = 1;
    while (items * bits % whole)
        items *= 2;
    return items;
}

int64_t format_pack_bytes(struct format format, int64_t cells)
{
    return multiply_saturating(cells, (int64_t)format_pack_items(format, cells) * format_parts(format) *
                                          format_bits(format)) /
           8;
}
