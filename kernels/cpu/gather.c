#include "kernels/stages/gather.h"
#include "kernels/cpu/cpu.h"

#define LEAST_VECTOR_WIDTH 8

static inline void gather_wide_row(struct gather gather, const float *restrict in, float *restrict out)
{
    memcpy(out, in, (size_t)gather.width * sizeof *out);
    for (int64_t at = gather.width; at < gather.span; at += gather.width)
        for (int64_t j = 0, count = min64(gather.width, gather.span - at); j < count; j++)
            out[j] = REDUCE_COMBINE(gather.op, out[j], in[at + j]);
    for (int j = 0; gather.divisor != 1 && j < gather.width; j++)
        out[j] /= gather.divisor;
}

CPU_VECTORIZED static void gather_wide(struct gather gather, const float *in, float *out, int64_t rows)
{
    for (int64_t row = 0; row < rows; row++)
        gather_wide_row(gather, in + row * gather.row + gather.first, out + row * gather.width);
}

int gather_cpu(struct cpu *cpu, const struct stage_call *call)
{
    (void)cpu;
    struct gather gather = *gather_of(call->stage);
    const float *in = cpu_input(call, 0, call->out_range.first);
    float *out = call->out;
    int64_t rows = gather_rows(call);
    if (gather.op == REDUCE_MOMENTS) {
        for (int64_t row = 0; row < rows; row++, in += gather.row)
            for (int j = 0; j < gather.width; j += MOMENTS, out += MOMENTS)
                gather_moments(gather, in, j, out);
        return 0;
    }
    if (gather.width >= LEAST_VECTOR_WIDTH) {
        gather_wide(gather, in, out, rows);
        return 0;
    }
    for (int64_t row = 0; row < rows; row++, in += gather.row)
        for (int j = 0; j < gather.width; j++)
            *out++ = gather_one(gather, in, j);
    return 0;
}
