#include "kernels/stages/median.h"

#include "kernels/graph/program.h"

int median_append(struct program *program, struct windows windows, struct reach reach)
{
    struct stage *stage = windows_append(program, STAGE_MEDIAN, windows, reach);
    if (!stage)
        return program->error->code;
    stage->flops = 4.0 * KEY_BITS * windows.size;
    return 0;
}

int moving_median_append(struct program *program, struct windows windows, struct reach reach)
{
    struct stage *stage = windows_append(program, STAGE_MOVING_MEDIAN, windows, reach);
    if (!stage)
        return program->error->code;
    stage->flops = 40 + 12.0 * windows.size;
    return 0;
}
