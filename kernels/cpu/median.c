#include "kernels/stages/median.h"
#include "kernels/cpu/cpu.h"

#define WINDOWS_AT_ONCE 4096

/* Clang refuses to flatten a function that has several copies. */
#ifdef __clang__
#define FLATTENED
#else
#define FLATTENED __attribute__((flatten))
#endif

static void read_keys(struct strip in, const float *column, int place, int count, uint32_t *keys)
{
    for (int i = 0; i < count; i++)
        keys[i] = median_key(strip_read(in, column, place + i));
}

CPU_VECTORIZED FLATTENED static float median_of_keys(const uint32_t *keys, int size)
{
    uint32_t middle = median_select(keys, size, size / 2);
    struct median_survey survey = {0};
    for (int i = 0; i < size; i++)
        median_note(&survey, middle, keys[i]);
    return median_of(survey, middle, size);
}

int median_cpu(struct cpu *cpu, const struct stage_call *call)
{
    struct window_call arrays = windows_call(call);
    int size = windows_of(call->stage)->size;
    uint32_t *keys = cpu_area_reserve(&cpu->scratch, size * (int64_t)sizeof *keys);
    if (!keys)
        return -ENOMEM;
    float *out = call->out;
    for (int line = 0; line < arrays.lines; line++) {
        for (int window = 0; window < arrays.out.count; window++) {
            for (int column = 0; column < arrays.columns; column++) {
                read_keys(arrays.in, strip_column(arrays.in, line, column), window * size, size, keys);
                *out++ = median_of_keys(keys, size);
            }
        }
    }
    return 0;
}

CPU_VECTORIZED FLATTENED static void slide(const uint32_t *keys, int size, int count, float *out,
                                           int out_stride)
{
    median_slide(keys, size, count, out, out_stride);
}

int moving_median_cpu(struct cpu *cpu, const struct stage_call *call)
{
    struct window_call arrays = windows_call(call);
    struct strip in = arrays.in, out = arrays.out;
    int size = windows_of(call->stage)->size, start = (int)(out.first - in.first) - size + 1;
    uint32_t *keys = cpu_area_reserve(&cpu->scratch, (size + WINDOWS_AT_ONCE) * (int64_t)sizeof *keys);
    if (!keys)
        return -ENOMEM;
    for (int line = 0; line < arrays.lines; line++) {
        for (int first = 0; first < out.count; first += WINDOWS_AT_ONCE) {
            int count = (int)min64(WINDOWS_AT_ONCE, out.count - first);
            for (int column = 0; column < arrays.columns && cpu_goes_on(cpu); column++) {
                read_keys(in, strip_column(in, line, column), start + first, count + size - 1, keys);
                slide(keys, size, count, strip_column(out, line, column) + (int64_t)first * out.item_stride,
                      out.item_stride);
            }
        }
    }
    return 0;
}
