#include "kernels/stages/discriminate.h"
#include "kernels/cpu/cpu.h"
#include "kernels/cpu/elementary.h"

/* As discriminate_angle(). */
INLINED float turn_between(float re, float im, float before_re, float before_im)
{
    float scale = map_safe_scale(re, im), before_scale = map_safe_scale(before_re, before_im);
    re *= scale;
    im *= scale;
    before_re *= before_scale;
    before_im *= before_scale;
    return elementary_angle(re * before_re + im * before_im, im * before_re - re * before_im);
}

CPU_VECTORIZED static void discriminate_cells(const struct stage *stage, const float *now,
                                              const float *before, int64_t count, float *restrict out)
{
    float gain = discriminate_of(stage)->gain;
    if (stage->in.format.is_complex)
        for (int64_t i = 0; i < count; i++)
            out[i] = gain * turn_between(now[2 * i], now[2 * i + 1], before[2 * i], before[2 * i + 1]);
    else
        for (int64_t i = 0; i < count; i++)
            out[i] = gain * turn_between(now[i], 0, before[i], 0);
}

int discriminate_cpu(struct cpu *cpu, const struct stage_call *call)
{
    const struct stage *stage = call->stage;
    int64_t first = max64(call->out_range.first, 1), count = (call->out_range.end - first) * stage->in.cells;
    float *zeros = NULL; /* the item before a record's first */
    if (call->out_range.first == 0) {
        if (!(zeros = cpu_area_reserve(&cpu->scratch, item_bytes(stage->in))))
            return -ENOMEM;
        memset(zeros, 0, (size_t)item_bytes(stage->in));
    }
    for (int64_t record = 0; record < call->records; record++) {
        if (zeros)
            discriminate_cells(stage, cpu_input(call, record, 0), zeros, stage->in.cells,
                               cpu_output(call, record, 0));
        discriminate_cells(stage, cpu_input(call, record, first), cpu_input(call, record, first - 1), count,
                           cpu_output(call, record, first));
    }
    return 0;
}
