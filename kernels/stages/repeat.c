#include "kernels/stages/repeat.h"

#include "kernels/graph/program.h"

int repeat_append(struct program *program, int64_t count)
{
    struct reach reach = {.step = 1, .per = count, .grid = 1};
    struct stage *stage =
        program_append(program, STAGE_REPEAT, reach, program->item.cells, program->item.format.is_complex);
    if (!stage)
        return program->error->code;
    stage->flops = 6;
    return 0;
}
