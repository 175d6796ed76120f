/* Copies between a call's items and the signal of one cell. */
#include "kernels/cpu/cpu.h"

/* Zeroes the ends of `to` that lie outside the call's input, and returns the items between them. */
static struct range pad(const struct stage_call *call, struct range items, int parts, float *to)
{
    int64_t first = clamp64(call->in_range.first, items.first, items.end);
    int64_t end = clamp64(call->in_range.end, first, items.end);
    memset(to, 0, (size_t)((first - items.first) * parts) * sizeof *to);
    memset(to + (end - items.first) * parts, 0, (size_t)((items.end - end) * parts) * sizeof *to);
    return (struct range){first, end};
}

void cpu_read_floats(const struct stage_call *call, int64_t record, int64_t float_index, struct range items,
                     float *to)
{
    struct range held = pad(call, items, 1, to);
    if (range_count(held) > 0)
        cpu_copy_cells(cpu_input(call, record, held.first) + float_index, item_floats(call->stage->in), 1,
                       range_count(held), to + (held.first - items.first), 1);
}

void cpu_copy_cells(const float *from, int64_t from_stride, int parts, int64_t count, float *to,
                    int64_t to_stride)
{
    if (from_stride == parts && to_stride == parts)
        memcpy(to, from, (size_t)(count * parts) * sizeof *to);
    else if (parts == 2)
        for (int64_t i = 0; i < count; i++)
            memcpy(to + i * to_stride, from + i * from_stride, 2 * sizeof *to);
    else
        for (int64_t i = 0; i < count; i++)
            to[i * to_stride] = from[i * from_stride];
}

void cpu_read_cells(const struct stage_call *call, int64_t record, int64_t cell, struct range items,
                    float *to)
{
    struct range held = pad(call, items, 2, to);
    if (range_count(held) == 0)
        return;
    int parts = format_parts(call->stage->in.format);
    to += 2 * (held.first - items.first);
    if (parts == 1)
        memset(to, 0, (size_t)range_count(held) * 2 * sizeof *to);
    cpu_copy_cells(cpu_input(call, record, held.first) + cell * parts, item_floats(call->stage->in), parts,
                   range_count(held), to, 2);
}

const float *cpu_view_cells(const struct stage_call *call, int64_t record, int64_t cell, struct range items,
                            int parts, float *room)
{
    struct item item = call->stage->in;
    bool is_held = items.first >= call->in_range.first && items.end <= call->in_range.end;
    if (is_held && item.cells == 1 && format_parts(item.format) == parts)
        return cpu_input(call, record, items.first);
    (parts == 2 ? cpu_read_cells : cpu_read_floats)(call, record, cell, items, room);
    return room;
}

INLINED void split_by(const float *restrict from, int64_t stride, int64_t count, float *restrict re,
                      float *restrict im)
{
    for (int64_t i = 0; i < count; i++) {
        re[i] = from[i * stride];
        im[i] = from[i * stride + 1];
    }
}

/* With a constant stride, the loop is vectorised. */
CPU_VECTORIZED static void split(const float *from, int64_t stride, int64_t count, float *re, float *im)
{
    if (stride == 2)
        split_by(from, 2, count, re, im);
    else
        split_by(from, stride, count, re, im);
}

void cpu_read_parts(const struct stage_call *call, int64_t record, int64_t cell, struct range items,
                    float *re, float *im)
{
    const struct stage *map = call->sources->pending_map;
    if (!map && !call->stage->in.format.is_complex) {
        cpu_read_floats(call, record, cell, items, re);
        return;
    }
    pad(call, items, 1, re);
    struct range held = pad(call, items, 1, im);
    int64_t at = held.first - items.first;
    if (range_count(held) == 0)
        return;
    if (map)
        map_cpu_read(call, record, held, re + at, im + at);
    else
        split(cpu_input(call, record, held.first) + 2 * cell, item_floats(call->stage->in), range_count(held),
              re + at, im + at);
}

INLINED void join_by(const float *restrict re, const float *restrict im, int64_t count, float *restrict to,
                     int64_t stride)
{
    for (int64_t i = 0; i < count; i++) {
        to[i * stride] = re[i];
        to[i * stride + 1] = im[i];
    }
}

CPU_VECTORIZED static void join(const float *re, const float *im, int64_t count, float *to, int64_t stride)
{
    if (stride == 2)
        join_by(re, im, count, to, 2);
    else
        join_by(re, im, count, to, stride);
}

void cpu_write_parts(const struct stage_call *call, int64_t record, int64_t cell, struct range items,
                     const float *re, const float *im)
{
    float *to = cpu_output(call, record, items.first);
    int64_t stride = item_floats(call->stage->out);
    if (call->stage->out.format.is_complex)
        join(re, im, range_count(items), to + 2 * cell, stride);
    else
        cpu_copy_cells(re, 1, 1, range_count(items), to + cell, stride);
}
