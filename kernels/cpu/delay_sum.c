#include "kernels/stages/delay_sum.h"
#include "kernels/cpu/cpu.h"

#define CHUNK_ITEMS                                                                                          \
    256               /* their sums stay in the first cache, and what all beams read of them in the second */
#define BAND_ITEMS 16 /* are turned into rows at a time */

static void make_rows(const struct stage_call *call, int64_t record, float *rows)
{
    int64_t inputs = range_count(call->in_range), floats = item_floats(call->stage->in);
    const float *in = cpu_input(call, record, call->in_range.first);
    for (int64_t first = 0; first < inputs; first += BAND_ITEMS)
        for (int64_t i = 0; i < floats; i++)
            for (int64_t item = first; item < min64(first + BAND_ITEMS, inputs); item++)
                rows[i * inputs + item] = in[item * floats + i];
}

/* One float of `count` output items, of which the first reads from `origin` on. */
CPU_VECTORIZED static void sum_chunk(const struct stage_call *call, const float *restrict rows, int output,
                                     int64_t origin, int64_t count, float *restrict sums)
{
    const struct delay_sum *shape = delay_sum_of(call->stage);
    int64_t inputs = range_count(call->in_range), term = delay_sum_first_term(shape, output);
    const int32_t *starts = (const int32_t *)(call->tables + shape->starts) + term;
    const float *weights = (const float *)(call->tables + shape->weights) + term * shape->taps;
    rows += delay_sum_source(shape, output) * inputs;
    memset(sums, 0, (size_t)count * sizeof *sums);
    for (int element = 0; element < shape->elements; element++, rows += shape->inner * inputs) {
        for (int tap = 0; tap < shape->taps; tap++) {
            float weight = shape->taps > 1 ? *weights++ : 1;
            int64_t start = origin + starts[element] + tap, end = min64(count, inputs - start);
            for (int64_t i = max64(0, -start); i < end; i++)
                sums[i] += weight * rows[start + i];
        }
    }
}

int delay_sum_cpu(struct cpu *cpu, const struct stage_call *call)
{
    int64_t outputs = range_count(call->out_range), floats = item_floats(call->stage->out);
    float *rows = cpu_area_reserve(&cpu->scratch, range_count(call->in_range) * item_bytes(call->stage->in));
    if (!rows)
        return -ENOMEM;
    for (int64_t record = 0; record < call->records; record++) {
        make_rows(call, record, rows);
        for (int64_t first = 0; first < outputs && cpu_goes_on(cpu); first += CHUNK_ITEMS) {
            int64_t count = min64(CHUNK_ITEMS, outputs - first);
            float sums[CHUNK_ITEMS], *out = cpu_output(call, record, call->out_range.first + first);
            for (int output = 0; output < floats; output++) {
                sum_chunk(call, rows, output, delay_sum_origin(call) + first, count, sums);
                cpu_copy_cells(sums, 1, 1, count, out + output, floats);
            }
        }
    }
    return 0;
}
