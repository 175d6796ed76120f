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

static struct stage *last_or_new(struct program *program, int steps)
{
    struct stage *last = &program->stages[program->count - 1];
    return last->kind == STAGE_MAP && map_of(last)->count + steps <= MAP_MOST_STEPS ? last : append(program);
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
    struct stage *stage = last_or_new(program, 1);
    if (!stage)
        return program->error->code;
    struct map *map = (struct map *)stage->parameters;
    map->steps[map->count++] = step;
    if (step.code != MAP_GAIN && step.code != MAP_CONJ)
        stage->out.format.is_complex = step.code == MAP_SHIFT;
    stage->flops += STEP_FLOPS;
    program->item = stage->out;
    return 0;
}

int map_append_pack(struct program *program, struct format format)
{
    struct stage *stage = last_or_new(program, 0);
    if (!stage)
        return program->error->code;
    stage->out.format = format;
    program->item = stage->out;
    return 0;
}
