#include "kernels/stages/gather.h"

#include "kernels/graph/program.h"

/* `gather` comes in indices of the axis, and is stored in floats. */
static int append(struct program *program, int64_t stride, struct gather gather)
{
    struct item in = program->item;
    struct stage *stage = program_append(program, STAGE_GATHER, reach_identity(),
                                         in.cells / gather.row * gather.width, in.format.is_complex);
    if (!stage)
        return program->error->code;
    int floats = (int)stride * format_parts(in.format);
    *(struct gather *)stage->parameters = (struct gather){
        gather.row * floats, gather.first * floats, gather.span * floats, gather.width * floats,
        gather.op,           gather.divisor};
    stage->flops = 6 + 4 * (double)gather.span / gather.width;
    return 0;
}

int gather_append_slice(struct program *program, int64_t length, int64_t stride, struct range kept)
{
    int count = (int)range_count(kept);
    return append(program, stride,
                  (struct gather){(int)length, (int)kept.first, count, count, REDUCE_SUM, 1});
}

int gather_append_reduction(struct program *program, int64_t length, int64_t stride, enum reduce_op op)
{
    int left = (int)length;
    do {
        int width = (int)divide_up(left, REDUCE_BLOCK);
        float divisor = op == REDUCE_MEAN && width == 1 ? (float)length : 1;
        if (append(program, stride, (struct gather){left, 0, left, width, op, divisor}) < 0)
            return program->error->code;
        left = width;
    } while (left > 1);
    return 0;
}
