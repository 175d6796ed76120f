#include "kernels/stages/discriminate.h"

#include "kernels/graph/program.h"

int discriminate_append(struct program *program, double gain)
{
    struct reach reach = {.step = 1, .per = 1, .first = -1, .grid = 1};
    struct stage *stage = program_append(program, STAGE_DISCRIMINATE, reach, program->item.cells, false);
    if (!stage)
        return program->error->code;
    ((struct discriminate *)stage->parameters)->gain = (float)gain;
    stage->flops = 80;
    return 0;
}
