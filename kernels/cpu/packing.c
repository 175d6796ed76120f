#include "kernels/stages/packing.h"
#include "kernels/cpu/cpu.h"

#define GROUP 8 /* parts, which fill whole bytes in every format */

static inline __attribute__((always_inline)) float value_at(struct format format, const float *levels,
                                                            const uint8_t *row, int64_t byte, int skipped)
{
    uint32_t code = packing_code(format, row, byte, skipped);
    return levels ? levels[code] : format_value_of(format, code);
}

static void unpack_singly(struct format format, const float *levels, const uint8_t *row, struct range parts,
                          float *out)
{
    for (int64_t bit = parts.first * format_bits(format); bit < parts.end * format_bits(format);
         bit += format_bits(format))
        *out++ = value_at(format, levels, row, bit / 8, (int)(bit % 8));
}

/* With the layout as constants, every shift is one too. */
static inline __attribute__((always_inline)) void unpack_groups_as(struct format format, const float *levels,
                                                                   const uint8_t *restrict row,
                                                                   int64_t groups, float *restrict out)
{
    int bits = format_bits(format);
    for (int64_t group = 0; group < groups; group++, row += bits, out += GROUP) {
#pragma GCC unroll 8
        for (int i = 0; i < GROUP; i++)
            out[i] =
                value_at(format, bits <= MOST_LEVEL_BITS ? levels : NULL, row, i * bits / 8, i * bits % 8);
    }
}

#define LAYOUT(bits, is_big, is_in_words)                                                                    \
    if (format_bits(format) == (bits) && format.big_endian == (is_big) && format.in_words == (is_in_words))  \
        unpack_groups_as((struct format){format.kind, 0, false, is_big, bits, is_in_words}, levels, row,     \
                         groups, out);
#define BOTH_ORDERS(bits) LAYOUT(bits, false, false) LAYOUT(bits, true, false)

CPU_VECTORIZED static void unpack_groups(struct format format, const float *levels, const uint8_t *row,
                                         int64_t groups, float *out)
{
    /* clang-format off */
    BOTH_ORDERS(1) BOTH_ORDERS(2) BOTH_ORDERS(4) BOTH_ORDERS(10) BOTH_ORDERS(12) BOTH_ORDERS(14) BOTH_ORDERS(24)
    LAYOUT(8, false, false) LAYOUT(12, true, true)
    /* clang-format on */
}

int unpack_cpu(struct cpu *cpu, const struct stage_call *call)
{
    (void)cpu;
    const struct packing *packing = packing_of(call->stage);
    const float *levels = packing->has_levels ? (const float *)(call->tables + packing->levels) : NULL;
    int64_t first = packing_first_part(call),
            end = first + range_count(call->out_range) * item_floats(call->stage->out);
    int64_t first_whole = min64(round_up(first, GROUP), end), groups = (end - first_whole) / GROUP;
    int64_t end_whole = first_whole + groups * GROUP;
    for (int64_t record = 0; record < call->records; record++) {
        const uint8_t *row =
            (const uint8_t *)call->in + record * range_count(call->in_range) * call->stage->in.cells;
        float *out = (float *)call->out + record * (end - first);
        unpack_singly(packing->format, levels, row, (struct range){first, first_whole}, out);
        unpack_groups(packing->format, levels, row + first_whole / GROUP * format_bits(packing->format),
                      groups, out + (first_whole - first));
        unpack_singly(packing->format, levels, row, (struct range){end_whole, end},
                      out + (end_whole - first));
    }
    return 0;
}

int pack_cpu(struct cpu *cpu, const struct stage_call *call)
{
    (void)cpu;
    struct format format = packing_of(call->stage)->format;
    int samples = format_pack_items(format, 1);
    int64_t bytes = format_pack_bytes(format, 1), floats = (int64_t)samples * format_parts(format);
    int64_t count = call->records * range_count(call->out_range) * call->stage->in.cells / samples;
    for (int64_t i = 0; i < count; i++)
        call->tally->clipped += packing_write(format, samples, (const float *)call->in + i * floats,
                                              (uint8_t *)call->out + i * bytes);
    return 0;
}
