#include "kernels/stages/frame/frame.h"

#include "kernels/stages/convolve/convolve.h"
#include "kernels/stages/program.h"

struct reach frame_reach(int64_t size, int64_t hop, int64_t pad)
{
    return (struct reach){.step = hop,
                          .per = 1,
                          .first = -pad,
                          .last = size - 1 - pad,
                          .grid = 1,
                          .bias = 2 * pad - size + hop};
}

/* The last stage that is not pointwise, or else the first of all. */
static struct stage *last_before_maps(struct program *program)
{
    struct stage *stage = &program->stages[program->count - 1];
    while (stage > program->stages && stage->kind == STAGE_MAP)
        stage--;
    return stage;
}

int frame_append(struct program *program, struct reach reach)
{
    struct stage *maker = last_before_maps(program);
    if (maker->kind == STAGE_CONVOLVE && frame_tiles(reach))
        convolve_align(maker, reach.step);
    struct stage *stage = program_append(program, STAGE_FRAME, reach, program->item.cells * frame_size(reach),
                                         program->item.format.is_complex);
    if (!stage)
        return program->error->code;
    stage->flops = 10;
    return 0;
}
