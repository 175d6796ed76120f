#include "kernels/stages/reduce.h"
#include "kernels/cpu/cpu.h"

CPU_VECTORIZED static void combine(enum reduce_op op, const float *restrict rows, int64_t count,
                                   int64_t floats, float *restrict total)
{
    if (op == REDUCE_MOMENTS) {
        for (int64_t i = 0; i < floats; i += MOMENTS)
            moments_combine(rows + i, (int)count, (int)floats, total + i);
        return;
    }
    /* Narrow rows would each wait for the total of the last to come back from memory. */
    if (floats < VECTOR_FLOATS) {
        for (int64_t i = 0; i < floats; i++) {
            float so_far = rows[i];
            for (int64_t row = 1; row < count; row++)
                so_far = REDUCE_COMBINE(op, so_far, rows[row * floats + i]);
            total[i] = so_far;
        }
        return;
    }
    for (int64_t i = 0; i < floats; i++)
        total[i] = rows[i];
    for (int64_t row = 1; row < count; row++)
        for (int64_t i = 0; i < floats; i++)
            total[i] = REDUCE_COMBINE(op, total[i], rows[row * floats + i]);
}

int partial_cpu(struct cpu *cpu, const struct stage_call *call)
{
    (void)cpu;
    struct reduce_rows rows = reduce_rows_of(call);
    for (int64_t record = 0; record < call->records; record++) {
        for (int64_t m = 0; m < range_count(call->out_range); m++) {
            int64_t first = reduce_first_row(rows, m);
            combine(reduce_of(call->stage)->op, cpu_input(call, record, call->in_range.first + first),
                    reduce_first_row(rows, m + 1) - first, item_floats(call->stage->in),
                    cpu_output(call, record, call->out_range.first + m));
        }
    }
    return 0;
}

int total_cpu(struct cpu *cpu, const struct stage_call *call)
{
    double *state = cpu_area_reserve(&cpu->scratch, item_floats(call->stage->in) * (int64_t)sizeof(double));
    if (!state)
        return -ENOMEM;
    for (int64_t record = 0; record < call->records; record++) {
        struct stage_call one = *call;
        one.in_range = range_clip(reach_input(&call->stage->reach, call->out_range), stage_call_length(call));
        one.in = cpu_input(call, record, one.in_range.first);
        one.out = cpu_output(call, record, call->out_range.first);
        reduce_total_rows(&one, state);
    }
    return 0;
}
