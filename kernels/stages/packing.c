#include "kernels/stages/packing.h"

#include "kernels/graph/program.h"
#include "kernels/stages/map.h"

#define PART_FLOPS 8

static struct item pack_of(struct format format, int64_t cells)
{
    return (struct item){format_pack_bytes(format, cells), {FORMAT_UNSIGNED, 1}};
}

static int add_levels(struct program *program, struct packing *packing, const char *levels)
{
    int64_t count = (int64_t)1 << format_bits(packing->format);
    float *table = program_table(program, count, &packing->levels);
    if (!table)
        return program->error->code;
    for (int64_t code = 0; code < count; code++, levels += sizeof(double)) {
        double level;
        memcpy(&level, levels, sizeof level);
        if (!isfinite(table[code] = (float)level))
            return error_set(program->error, -EINVAL, "the level %g is not a finite float32", level);
    }
    packing->has_levels = true;
    return 0;
}

int packing_unpack_input(struct program *program, int input, struct packing packing, const void *levels)
{
    struct graph *graph = &program->graph;
    struct item item = graph->stages[input].out;
    int items = format_pack_items(packing.format, item.cells), index = graph->input_count;
    int dropped = packing.dropped_first + packing.dropped_last;
    /* Only the next pack tells that the last items of this one are not to be left out. */
    struct stage unpack = {.kind = STAGE_UNPACK,
                           .sources = {(uint8_t)input},
                           .source_count = 1,
                           .in = pack_of(packing.format, item.cells),
                           .out = item,
                           .reach = {.step = 1,
                                     .per = items,
                                     .first = packing.dropped_first,
                                     .last = dropped,
                                     .grid = 1,
                                     .bias = -dropped},
                           .flops = PART_FLOPS * format_parts(item.format),
                           .owner = NO_OWNER};
    if (levels && add_levels(program, &packing, levels) < 0)
        return program->error->code;
    *(struct packing *)unpack.parameters = packing;
    graph->stages[input].out = unpack.in;
    graph->stages[input].pace /= items;
    if (graph_reader_count(graph, input) == 0)
        return 0;
    if (program_insert(program, index, unpack) < 0)
        return program->error->code;
    program_redirect(program, input, index);
    graph->stages[index].sources[0] = (uint8_t)input;
    /* What is unpacked is finite, so its readers need not look. */
    for (struct stage *stage = graph->stages + index; stage < graph->stages + graph->count; stage++)
        if (stage->kind == STAGE_MAP && stage->sources[0] == index)
            ((struct map *)stage->parameters)->reads_input = false;
    return 0;
}

int packing_pack_output(struct program *program, int output, struct format format)
{
    program_select(program, program->graph.outputs[output]);
    program->owner = program->graph.stages[program->current].owner;
    struct stage *stage = program_append(program, STAGE_PACK, reach_identity(), program->item.cells, false);
    if (!stage)
        return program->error->code;
    assert(format_pack_items(format, stage->in.cells) == 1);
    stage->out = pack_of(format, stage->in.cells);
    stage->flops = PART_FLOPS * 8.0 / format_bits(format);
    *(struct packing *)stage->parameters = (struct packing){format};
    program->graph.outputs[output] = (uint8_t)program->current;
    return 0;
}

int64_t packing_first_part(const struct stage_call *call)
{
    const struct reach *reach = &call->stage->reach;
    return (call->out_range.first + reach->first - call->in_range.first * reach->per) *
           item_floats(call->stage->out);
}
