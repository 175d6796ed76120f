#include "kernels/cpu/cpu.h"

#include <stdlib.h>

#define TILE_BYTES (128 * KIB)
#define TILE_OVERLAPS 8

#define RUNNER_ROW(kind, name) [kind] = name##_cpu,
static int (*const runners[STAGE_KINDS])(struct cpu *, const struct stage_call *) = {EVERY_STAGE(RUNNER_ROW)};

void *cpu_area_reserve(struct cpu_area *area, int64_t bytes)
{
    if (bytes > area->bytes || !area->data) {
        free(area->data);
        area->data = malloc((size_t)max64(bytes, 1));
        area->bytes = area->data ? bytes : 0;
    }
    return area->data;
}

void cpu_area_release(struct cpu_area *area)
{
    free(area->data);
    *area = (struct cpu_area){0};
}

void cpu_release(struct cpu *cpu)
{
    cpu_area_release(&cpu->between[0]);
    cpu_area_release(&cpu->between[1]);
    cpu_area_release(&cpu->scratch);
    for (int i = 0; i < CPU_FFT_CACHE_ENTRIES; i++)
        cpu_fft_release(&cpu->ffts[i]);
}

static int run_tile(struct cpu *cpu, struct slice slice, const struct stage_call *whole)
{
    struct range ranges[MOST_STAGES + 1];
    struct stage_call call = *whole;
    slice_ranges(slice, whole->out_range, ranges);
    for (int k = 0; k < slice.count; k++) {
        call.stage = &slice.stages[k];
        call.length = &slice.lengths[k];
        call.out_range = ranges[k + 1];
        int64_t bytes = call.records * range_count(call.out_range) * item_bytes(call.stage->out);
        call.out = k + 1 == slice.count ? whole->out : cpu_area_reserve(&cpu->between[k % 2], bytes);
        if (!call.out || (bytes > 0 && runners[call.stage->kind](cpu, &call) < 0))
            return -ENOMEM;
        call.in = call.out;
        call.in_range = call.out_range;
    }
    return 0;
}

/* Enough outputs that the input which neighbouring tiles share is little, and no more. */
static int64_t choose_tile(struct slice slice, int64_t outputs)
{
    int64_t tile = slice_block(slice);
    int64_t bytes = max64(TILE_BYTES, multiply_saturating(slice_cost(slice, 1).largest_bytes, TILE_OVERLAPS));
    while (tile < outputs && slice_cost(slice, tile).largest_bytes < bytes)
        tile *= 2;
    return tile;
}

/* A long shard runs in tiles, so that what passes between its stages stays in cache. Any range of output has
 * the same bits, so they need no care at their borders. */
int cpu_run(struct cpu *cpu, struct slice slice, const struct stage_call *whole)
{
    struct range outputs = whole->out_range;
    int64_t tile = whole->records > 1 ? range_count(outputs) : choose_tile(slice, range_count(outputs));
    struct stage_call call = *whole;
    for (int64_t first = outputs.first; first < outputs.end; first = call.out_range.end) {
        call.out_range = (struct range){first, first + min64(tile, outputs.end - first)};
        call.out =
            (char *)whole->out + (first - outputs.first) * item_bytes(slice.stages[slice.count - 1].out);
        if (run_tile(cpu, slice, &call) < 0)
            return -ENOMEM;
    }
    return 0;
}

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
    int64_t stride = item_floats(call->stage->in);
    for (int64_t n = held.first; n < held.end; n++)
        to[n - items.first] = cpu_input(call, record, held.first)[(n - held.first) * stride + float_index];
}

void cpu_read_cells(const struct stage_call *call, int64_t record, int64_t cell, struct range items,
                    float *to)
{
    struct range held = pad(call, items, 2, to);
    if (range_count(held) == 0)
        return;
    bool is_complex = call->stage->in.format.is_complex;
    int64_t stride = item_floats(call->stage->in);
    const float *from = cpu_input(call, record, held.first) + cell * (is_complex ? 2 : 1);
    to += 2 * (held.first - items.first);
    if (is_complex && stride == 2) {
        memcpy(to, from, (size_t)range_count(held) * 2 * sizeof *to);
        return;
    }
    for (int64_t i = 0; i < range_count(held); i++) {
        to[2 * i] = from[i * stride];
        to[2 * i + 1] = is_complex ? from[i * stride + 1] : 0;
    }
}
