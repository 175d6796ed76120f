#include "kernels/stages/overlap.h"
#include "kernels/cpu/cpu.h"

/* One float of an output, whose latest frame is `frame`, where it has the index `j`. `column` is the float at
 * index 0 of frame 0. */
static float overlap_one(const struct overlap_call *call, const float *column, int frame, int j)
{
    const struct overlap *shape = &call->shape;
    if (!shape->is_windowed)
        return column[frame * call->item_floats + j * shape->inner];
    float sum = 0, weight = 0;
    for (; j < shape->size && frame >= 0; j += shape->hop, frame--) {
        if (frame >= call->frames)
            continue;
        sum += call->window[j] * column[frame * call->item_floats + j * shape->inner];
        weight += call->window[j] * call->window[j];
    }
    return overlap_scale(shape, weight) * sum;
}

int overlap_cpu(struct cpu *cpu, const struct stage_call *call)
{
    (void)cpu;
    struct overlap_call frames = overlap_call_of(call);
    int hop = frames.shape.hop, inner = frames.shape.inner;
    float *out = call->out;
    for (int64_t record = 0; record < call->records; record++) {
        const float *in = frames.in + record * frames.frames * frames.item_floats;
        for (int n = frames.first; n < frames.first + frames.outputs; n++)
            for (int outer = 0; outer < frames.item_floats; outer += frames.shape.length * inner)
                for (int i = 0; i < inner; i++)
                    *out++ = overlap_one(&frames, in + outer + i, n / hop, n % hop);
    }
    return 0;
}
