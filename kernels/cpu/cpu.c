#include "kernels/cpu/cpu.h"

#include <stdlib.h>

#include "kernels/graph/cost.h"

#define AREA_ALIGNMENT 64
#define TILE_BYTES (128 * KIB)
#define TILE_OVERLAPS 8

#define RUNNER_ROW(kind, name) [kind] = name##_cpu,
static int (*const runners[STAGE_KINDS])(struct cpu *, const struct stage_call *) = {EVERY_STAGE(RUNNER_ROW)};

void *cpu_area_reserve(struct cpu_area *area, int64_t bytes)
{
    if (bytes > area->bytes || !area->data) {
        free(area->data);
        area->data = aligned_alloc(AREA_ALIGNMENT, (size_t)round_up(max64(bytes, 1), AREA_ALIGNMENT));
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
    for (size_t i = 0; i < ARRAY_LENGTH(cpu->between); i++)
        cpu_area_release(&cpu->between[i]);
    cpu_area_release(&cpu->scratch);
    cpu_area_release(&cpu->lines);
}

static void *walk_area(void *device, int index, int64_t bytes)
{
    return cpu_area_reserve(&((struct cpu *)device)->between[index], bytes);
}

static int walk_run(void *device, const struct stage_call *call)
{
    int status = runners[call->stage->kind](device, call);
    return cpu_goes_on(device) ? status : -ECANCELED;
}

/* Enough items that the input which neighbouring tiles share is little, and no more. */
static int64_t choose_tile(const struct subgraph *subgraph, int output, int64_t items)
{
    int64_t tile = cost_block(subgraph, output);
    int64_t bytes =
        max64(TILE_BYTES, multiply_saturating(cost_of_items(subgraph, output, 1).array_bytes, TILE_OVERLAPS));
    while (tile < items && cost_of_items(subgraph, output, tile).array_bytes < bytes)
        tile *= 2;
    return tile;
}

/* Moves each output's array on to the next tile, in which the first output ends at `end`. */
static void next_tile(const struct shard_call *shard, int64_t end, struct array *arrays)
{
    const struct subgraph *subgraph = shard->subgraph;
    int lead = subgraph->outputs[0];
    bool is_last = end == shard->arrays[lead].range.end;
    int64_t ends[MOST_STAGES];
    if (subgraph->output_count > 1)
        subgraph_settle_beside(subgraph, lead, end, ends);
    ends[lead] = end;
    for (int i = 0; i < subgraph->output_count; i++) {
        int k = subgraph->outputs[i];
        struct range all = shard->arrays[k].range, *range = &arrays[k].range;
        *range = (struct range){range->end, is_last ? all.end : clamp64(ends[k], range->end, all.end)};
        arrays[k].data =
            (char *)shard->arrays[k].data + (range->first - all.first) * item_bytes(subgraph->stages[k].out);
    }
}

/* A long shard runs in tiles, so that what passes between its stages stays in cache. Any range of output has
 * the same bits, so they need no care at their borders. */
int cpu_run(struct cpu *cpu, const struct shard_call *shard)
{
    const struct subgraph *subgraph = shard->subgraph;
    struct walker walker = {.device = cpu, .area = walk_area, .run = walk_run};
    int lead = subgraph->outputs[0];
    struct range all = shard->arrays[lead].range;
    int64_t tile = shard->records > 1 ? range_count(all) : choose_tile(subgraph, lead, range_count(all));

    struct array arrays[MOST_STAGES];
    struct shard_call part = *shard;
    part.arrays = arrays;
    for (int i = 0; i < subgraph->given_count; i++)
        arrays[subgraph->members[i]] = shard->arrays[subgraph->members[i]];
    for (int i = 0; i < subgraph->output_count; i++) {
        int64_t first = shard->arrays[subgraph->outputs[i]].range.first;
        arrays[subgraph->outputs[i]].range = (struct range){first, first};
    }
    for (int64_t done = all.first; done < all.end; done = arrays[lead].range.end) {
        next_tile(shard, done + min64(tile, all.end - done), arrays);
        int status = walk_shard(&walker, &part);
        if (status < 0)
            return status;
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
