#include "kernels/stages/take.h"

#include "kernels/graph/program.h"

int32_t *take_append(struct program *program, int64_t length, int64_t stride, int64_t count)
{
    struct item in = program->item;
    struct stage *stage = program_append(program, STAGE_TAKE, reach_identity(), in.cells / length * count,
                                         in.format.is_complex);
    if (!stage)
        return NULL;
    struct take *take = (struct take *)stage->parameters;
    *take = (struct take){(int)length, (int)count, (int)stride * format_parts(in.format)};
    stage->flops = 10;
    return (int32_t *)program_table_room(program, count, &take->indices);
}
