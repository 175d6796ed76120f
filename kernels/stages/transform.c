#include "kernels/stages/transform.h"

#include "kernels/graph/program.h"

int transform_append(struct program *program, struct transform transform, const struct coefficients *window,
                     bool real)
{
    int64_t cells = program->item.cells / transform.in.count * transform.out.count;
    struct stage *stage = program_append(program, STAGE_TRANSFORM, reach_identity(), cells, !real);
    if (!stage || (window && program_table_of(program, window, &transform.window) < 0))
        return program->error->code;

    transform.windowed = window != NULL;
    *(struct transform *)stage->parameters = transform;
    stage->fft_size = transform.in.size;
    stage->flops = (5 * log2(transform.in.size) + 20) * transform.in.size / transform.out.count;
    stage_note(stage, "FFTs of %d", transform.in.size);
    return 0;
}
