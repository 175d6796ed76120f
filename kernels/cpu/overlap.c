#include "kernels/stages/overlap.h"
#include "kernels/cpu/cpu.h"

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
