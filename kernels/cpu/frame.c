#include "kernels/stages/frame.h"
#include "kernels/cpu/cpu.h"

int frame_cpu(struct cpu *cpu, const struct stage_call *call)
{
    (void)cpu;
    const struct stage *stage = call->stage;
    int64_t size = frame_size(stage->reach);
    float *out = call->out;
    for (int64_t record = 0; record < call->records; record++) {
        for (int64_t m = call->out_range.first; m < call->out_range.end; m++) {
            struct range items = {frame_start(stage->reach, m), frame_start(stage->reach, m) + size};
            for (int64_t cell = 0; cell < stage->in.cells;
                 cell++, out += size * format_parts(stage->in.format))
                (stage->in.format.is_complex ? cpu_read_cells : cpu_read_floats)(call, record, cell, items,
                                                                                 out);
        }
    }
    return 0;
}
