#include "kernels/stages/frame.h"

#include "kernels/graph/program.h"

struct reach frame_reach(int64_t size, int64_t hop, int64_t pad)
{
    return (struct reach){.step = hop,
                          .per = 1,
                          .first = -pad,
                          .last = size - 1 - pad,
                          .grid = 1,
                          .bias = 2 * pad - size + hop};
}

int frame_append(struct program *program, struct reach reach)
{
    struct stage *stage = program_append(program, STAGE_FRAME, reach, program->item.cells * frame_size(reach),
                                         program->item.format.is_complex);
    if (!stage)
        return program->error->code;
    stage->flops = 10;
    return 0;
}
