/* A large shard runs in tiles, so that what passes between its stages stays in cache. Any range of output has
 * the same bits, so they need no care at their borders. */
#include "kernels/cpu/cpu.h"
#include "kernels/graph/cost.h"

#define TILE_BYTES (128 * KIB)
#define TILE_OVERLAPS 8 /* a tile is this many times what it shares with its neighbour */
#define NO_STAGE (-1)

/* Two tiles cost more than one of twice the size by what they share. */
static bool is_worth_a_tile(const struct subgraph *subgraph, int output, int64_t items)
{
    int64_t bytes = cost_of_items(subgraph, output, items).array_bytes;
    int64_t shared_bytes = bytes - (cost_of_items(subgraph, output, 2 * items).array_bytes - bytes);
    return bytes >= TILE_BYTES && shared_bytes <= bytes / TILE_OVERLAPS;
}

static int64_t choose_tile(const struct subgraph *subgraph, int output, int64_t items)
{
    int64_t tile = cost_block(subgraph, output);
    while (tile < items && !is_worth_a_tile(subgraph, output, tile))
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

/* The first output sets the size of the tiles. */
static int run_tiles(struct cpu *cpu, const uint8_t *fusions, const struct shard_call *shard)
{
    const struct subgraph *subgraph = shard->subgraph;
    int lead = subgraph->outputs[0];
    struct range all = shard->arrays[lead].range;
    int64_t tile = choose_tile(subgraph, lead, range_count(all));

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
        int status = cpu_walk(cpu, fusions, &part);
        if (status < 0)
            return status;
    }
    return 0;
}

/* The first level of a sum, if that is all that the stages after it read; or NO_STAGE. */
static int find_partial_sum(const struct subgraph *subgraph)
{
    int sum = NO_STAGE;
    for (int i = subgraph->given_count; i < subgraph->count; i++) {
        int k = subgraph->members[i];
        const struct stage *stage = &subgraph->stages[k];
        for (int j = 0; sum != NO_STAGE && j < stage->source_count; j++)
            if (stage->sources[j] < sum)
                return NO_STAGE;
        if (sum == NO_STAGE && stage->kind == STAGE_PARTIAL)
            sum = k;
    }
    return subgraph->output_count == 1 && sum != subgraph->outputs[0] ? sum : NO_STAGE;
}

/* Even one output of a long sum needs more than a tile. So the stages as far as `sum` run first, in tiles of
 * their own. */
static int run_halves(struct cpu *cpu, const uint8_t *fusions, const struct shard_call *shard, int sum)
{
    const struct subgraph *whole = shard->subgraph;
    int output = whole->outputs[0];
    struct range ranges[MOST_STAGES];
    subgraph_needs(whole, output, shard->arrays[output].range, ranges);
    struct item item = whole->stages[sum].out;
    void *sums = cpu_area_reserve(&cpu->sums, range_count(ranges[sum]) * item_bytes(item));
    if (!sums)
        return -ENOMEM;

    struct array arrays[MOST_STAGES];
    bool is_given[MOST_STAGES] = {false};
    for (int i = 0; i < whole->given_count; i++) {
        arrays[whole->members[i]] = shard->arrays[whole->members[i]];
        is_given[whole->members[i]] = true;
    }
    arrays[sum] = (struct array){.data = sums, .range = ranges[sum], .item = item};
    arrays[output] = shard->arrays[output];

    struct subgraph half;
    struct shard_call part = *shard;
    part.subgraph = &half;
    part.arrays = arrays;
    const int ends[] = {sum, output};
    int status = 0;
    for (int i = 0; i < 2 && status == 0; i++) {
        subgraph_init(&half, whole->stages, whole->lengths);
        subgraph_add_output(&half, ends[i]);
        subgraph_find_members(&half, is_given);
        status = run_tiles(cpu, fusions, &part);
        is_given[ends[i]] = true;
    }
    return status;
}

static int run_record(struct cpu *cpu, const uint8_t *fusions, const struct shard_call *shard)
{
    int sum = find_partial_sum(shard->subgraph);
    return sum == NO_STAGE ? run_tiles(cpu, fusions, shard) : run_halves(cpu, fusions, shard, sum);
}

/* A stage's array in a shard of several records, from `record` on. */
static struct array array_from(const struct shard_call *shard, int stage, int64_t record)
{
    struct array array = shard->arrays[stage];
    int64_t record_bytes = range_count(array.range) * item_bytes(shard->subgraph->stages[stage].out);
    if (record_bytes > 0)
        array.data = (char *)array.data + record * record_bytes;
    return array;
}

/* A tile is then some whole records, unless one is larger than that. */
static int run_records(struct cpu *cpu, const uint8_t *fusions, const struct shard_call *shard)
{
    const struct subgraph *subgraph = shard->subgraph;
    struct range ranges[MOST_STAGES];
    subgraph_clear(subgraph, ranges);
    for (int i = 0; i < subgraph->output_count; i++)
        ranges[subgraph->outputs[i]] = shard->arrays[subgraph->outputs[i]].range;
    subgraph_spread(subgraph, ranges);
    int64_t together = divide_up(TILE_BYTES, max64(cost_of_ranges(subgraph, ranges).array_bytes, 1));

    struct array arrays[MOST_STAGES];
    struct shard_call part = *shard;
    part.arrays = arrays;
    int status = 0;
    for (int64_t record = 0; record < shard->records && status == 0; record += together) {
        for (int i = 0; i < subgraph->given_count; i++)
            arrays[subgraph->members[i]] = array_from(shard, subgraph->members[i], record);
        for (int i = 0; i < subgraph->output_count; i++)
            arrays[subgraph->outputs[i]] = array_from(shard, subgraph->outputs[i], record);
        part.records = min64(together, shard->records - record);
        status = together == 1 ? run_record(cpu, fusions, &part) : cpu_walk(cpu, fusions, &part);
    }
    return status;
}

int cpu_run(struct cpu *cpu, const uint8_t *fusions, const struct shard_call *shard)
{
    return shard->records > 1 ? run_records(cpu, fusions, shard) : run_record(cpu, fusions, shard);
}
