/* The names of sample formats: SigMF's datatypes, with more widths. */
#pragma once

#include "base/error.h"

enum format_kind {
    FORMAT_FLOAT,
    FORMAT_SIGNED,
    FORMAT_UNSIGNED,
};

/* A sample has one real *part*, or two. The parts of a *packed* format follow one another as a row of bits,
 * which fills each byte from its lowest bit, or if it is big-endian from its highest. */
struct format {
    uint8_t kind;  /* enum format_kind */
    uint8_t width; /* bytes in a part: 1, 2, 4 or 8; or 0 if it is packed */
    bool is_complex;
    bool big_endian;
    uint8_t packed_bits; /* in a part; or 0 */
    bool in_words;       /* the row fills little-endian words of 32 bits, and not bytes */
};

struct format_name {
    char text[16];
};

/* Takes any letter case, `s` for `i`, and no suffix for little-endian. */
int format_parse(const char *text, struct format *format, struct error *error);
struct format_name format_name(struct format format);

PORTABLE int format_parts(struct format format)
{
    return format.is_complex ? 2 : 1;
}

/* Of one part. */
PORTABLE int format_bits(struct format format)
{
    return format.packed_bits + 8 * format.width;
}

/* 0 if it is packed. */
PORTABLE int format_sample_bytes(struct format format)
{
    return format.width * format_parts(format);
}

/* A *pack* is the fewest items of `cells` samples that fill whole bytes, or words. */
int format_pack_items(struct format format, int64_t cells);
int64_t format_pack_bytes(struct format format, int64_t cells);
