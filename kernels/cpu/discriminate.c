#include "kernels/stages/discriminate.h"
#include "kernels/cpu/cpu.h"

static void discriminate_item(const struct stage *stage, const float *now, const float *before, float *out)
{
    float gain = discriminate_of(stage)->gain;
    int parts = format_parts(stage->in.format);
    for (int64_t cell = 0; cell < stage->in.cells; cell++) {
        float x[2][2] = {{0}};
        for (int part = 0; part < parts; part++) {
            x[0][part] = now[cell * parts + part];
            x[1][part] = before ? before[cell * parts + part] : 0;
        }
        out[cell] = gain * discriminate_angle(x[0][0], x[0][1], x[1][0], x[1][1]);
    }
}

int discriminate_cpu(struct cpu *cpu, const struct stage_call *call)
{
    (void)cpu;
    for (int64_t record = 0; record < call->records; record++)
        for (int64_t m = call->out_range.first; m < call->out_range.end; m++)
            discriminate_item(call->stage, cpu_input(call, record, m),
                              m ? cpu_input(call, record, m - 1) : NULL, cpu_output(call, record, m));
    return 0;
}
