#include "kernels/stages/take.h"
#include "kernels/cpu/cpu.h"

int take_cpu(struct cpu *cpu, const struct stage_call *call)
{
    (void)cpu;
    struct take take = *take_of(call->stage);
    const int32_t *indices = take_indices(call);
    const float *in = call->in;
    float *out = call->out;
    for (int64_t row = take_rows(call); row > 0; row--, in += (int64_t)take.length * take.inner)
        for (int j = 0; j < take.count; j++)
            for (int i = 0; i < take.inner; i++)
                *out++ = indices[j] == TAKE_ZERO ? 0 : in[indices[j] * take.inner + i];
    return 0;
}
