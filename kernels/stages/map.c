#include "kernels/stages/map.h"

#include "kernels/graph/program.h"

_Static_assert(sizeof(struct map) <= STAGE_PARAMETER_BYTES, "a stage holds its parameters");

#define STEP_FLOPS 12

static struct stage *append(struct program *program)
{
    struct stage *stage = program_append(program, STAGE_MAP, reach_identity(), program->item.cells,
                                         program->item.format.is_complex);
    if (stage)
        stage->flops = STEP_FLOPS;
    return stage;
}

int map_append_unpack(struct program *program)
{
    struct stage *stage = append(program);
    if (!stage)
        return program->error->code;
    ((struct map *)stage->parameters)->reads_input = true;
    return 0;
}

int map_append_step(struct program *program, struct map_step step)
{
    struct stage *stage = append(program);
    if (!stage)
        return program->error->code;
    *(struct map *)stage->parameters = (struct map){.steps = {step}, .count = 1};
    if (step.code != MAP_GAIN && step.code != MAP_CONJ)
        stage->out.format.is_complex = step.code == MAP_SHIFT;
    stage->flops += STEP_FLOPS;
    program->item = stage->out;
    return 0;
}

int map_append_pack(struct program *program, struct format format)
{
    struct stage *stage = append(program);
    if (!stage)
        return program->error->code;
    stage->out.format = format;
    program->item = stage->out;
    return 0;
}

void map_extend(struct stage *first, const struct stage *second)
{
    struct map *map = (struct map *)first->parameters;
    assert(map->count + map_of(second)->count <= MAP_MOST_STEPS);
    for (int i = 0; i < map_of(second)->count; i++)
        map->steps[map->count++] = map_of(second)->steps[i];
    first->out = second->out;
    first->flops += second->flops - STEP_FLOPS;
}
