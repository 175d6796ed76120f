#include "kernels/stages/overlap.h"

#include "kernels/graph/program.h"

int overlap_append(struct program *program, struct overlap overlap, const struct coefficients *window)
{
    struct item in = program->item;
    int64_t beyond = overlap.size - overlap.hop - 2 * overlap.pad; /* items, past a hop for each frame */
    /* If that is negative, only the next frame tells that the last items of a hop exist. */
    struct reach reach = {.step = 1,
                          .per = overlap.hop,
                          .first = overlap.pad - overlap.size + overlap.hop,
                          .last = max64(overlap.pad, -beyond),
                          .grid = 1,
                          .bias = beyond};
    struct stage *stage =
        program_append(program, STAGE_OVERLAP, reach, in.cells / overlap.length, in.format.is_complex);
    if (!stage || (window && program_table_of(program, window, &overlap.window) < 0))
        return program->error->code;
    overlap.inner *= format_parts(in.format);
    overlap.is_windowed = window != NULL;
    *(struct overlap *)stage->parameters = overlap;
    stage->flops = (20 + 8.0 * overlap.size / overlap.hop) * format_parts(in.format);
    return 0;
}

struct overlap_call overlap_call_of(const struct stage_call *call)
{
    const struct overlap *shape = (const struct overlap *)call->stage->parameters;
    return (struct overlap_call){
        .shape = *shape,
        .in = call->in,
        .window = (const float *)(call->tables + shape->window),
        .frames = (int)range_count(call->in_range),
        .outputs = (int)range_count(call->out_range),
        .first = (int)(call->out_range.first + shape->pad - call->in_range.first * shape->hop),
        .item_floats = (int)item_floats(call->stage->in)};
}
