/* Unpack and pack: between rows of bits and floats. They stand at a plan's two ends, where a ring holds plain
 * bytes, and an item of it is a whole pack. */
#pragma once

#include "kernels/graph/stage.h"

#define MOST_LEVEL_BITS 8

struct packing {
    struct format format;
    int dropped_first, dropped_last; /* items of a record's first pack and its last that are left out */
    bool has_levels;
    int64_t levels; /* offset of a table, with the value of each code */
};

struct program;

/* Turns an input of native items into one of packs. `levels` is NULL, or has a double for each code, which
 * need not be aligned. */
int packing_unpack_input(struct program *program, int input, struct packing packing, const void *levels);

/* An output's item must be a whole pack. */
int packing_pack_output(struct program *program, int output, struct format format);

static inline const struct packing *packing_of(const struct stage *stage)
{
    return (const struct packing *)stage->parameters;
}

/* The part of each record of an unpacking call's input that is its first output's. */
int64_t packing_first_part(const struct stage_call *call);

/* Where a byte of the row lies. */
PORTABLE int64_t packing_place(struct format format, int64_t byte)
{
    return format.in_words ? byte ^ 3 : byte;
}

/* The code that starts `skipped` bits into a byte of the row. It reads no byte that holds none of it. */
PORTABLE uint32_t packing_code(struct format format, const uint8_t *row, int64_t byte, int skipped)
{
    int bits = format_bits(format);
    uint32_t held = 0;
    for (int i = 0; i < 3; i++)
        if (8 * i < skipped + bits)
            held |= (uint32_t)row[packing_place(format, byte + i)]
                    << (format.big_endian ? 16 - 8 * i : 8 * i);
    return held >> (format.big_endian ? 24 - skipped - bits : skipped) & ((1U << bits) - 1);
}

/* Writes the fewest samples that fill whole bytes, and returns how many of them were clipped. */
PORTABLE unsigned packing_write(struct format format, int samples, const float *values, uint8_t *row)
{
    int bits = format_bits(format), held_bits = 0, byte = 0;
    unsigned clips = 0;
    uint32_t held = 0;
    for (int sample = 0; sample < samples; sample++) {
        bool clipped = false;
        for (int part = 0; part < format_parts(format); part++) {
            uint32_t code = format_code_of(format, *values++, &clipped) & ((1U << bits) - 1);
            held = format.big_endian ? held << bits | code : held | code << held_bits;
            for (held_bits += bits; held_bits >= 8; held >>= format.big_endian ? 0 : 8) {
                held_bits -= 8;
                row[packing_place(format, byte++)] = (uint8_t)(format.big_endian ? held >> held_bits : held);
            }
        }
        clips += clipped;
    }
    return clips;
}
