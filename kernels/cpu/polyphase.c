/* Each float of an item (a channel's real part, say) is copied out as a signal of its own, so that every
 * output is a plain dot product. */
#include "kernels/stages/polyphase.h"
#include "kernels/cpu/cpu.h"

#define VECTOR_FLOATS 8
#define TERMS_IN_FLOAT32 2048 /* longer sums continue in float64 */
#define INPUT_CHUNK 16384     /* about what stays in cache */

typedef float vector __attribute__((vector_size(VECTOR_FLOATS * sizeof(float)), aligned(sizeof(float))));
typedef float half_vector __attribute__((vector_size(VECTOR_FLOATS / 2 * sizeof(float))));
typedef int mask __attribute__((vector_size(VECTOR_FLOATS * sizeof(int))));

static inline __attribute__((always_inline)) float short_dot(const float *taps, const float *x, int count)
{
    vector even = {0}, odd = {0};
    int i = 0;
    for (; i + 2 * VECTOR_FLOATS <= count; i += 2 * VECTOR_FLOATS) {
        even += *(const vector *)(taps + i) * *(const vector *)(x + i);
        odd += *(const vector *)(taps + i + VECTOR_FLOATS) * *(const vector *)(x + i + VECTOR_FLOATS);
    }
    if (i + VECTOR_FLOATS <= count) {
        even += *(const vector *)(taps + i) * *(const vector *)(x + i);
        i += VECTOR_FLOATS;
    }
    /* The last few terms are one more vector that reaches back, with those already counted masked off. */
    if (i < count && count >= VECTOR_FLOATS) {
        vector last =
            *(const vector *)(taps + count - VECTOR_FLOATS) * *(const vector *)(x + count - VECTOR_FLOATS);
        odd += (vector)((mask)last & ((mask){0, 1, 2, 3, 4, 5, 6, 7} >= i + VECTOR_FLOATS - count));
        i = count;
    }
    float tail = 0;
    for (; i < count; i++)
        tail += taps[i] * x[i];
    even += odd;
    half_vector half =
        (half_vector){even[0], even[1], even[2], even[3]} + (half_vector){even[4], even[5], even[6], even[7]};
    return (half[0] + half[2]) + (half[1] + half[3]) + tail;
}

static inline __attribute__((always_inline)) float long_dot(const float *taps, const float *x, int count)
{
    double sum = 0;
    for (int i = 0; i < count; i += TERMS_IN_FLOAT32)
        sum += short_dot(taps + i, x + i, (int)min64(count - i, TERMS_IN_FLOAT32));
    return (float)sum;
}

/* Adds `sign` times one real signal, filtered by one table, to every `stride`th float of `out`. `x` points
 * at the newest input of the first output. */
CPU_VECTORIZED static void filter_signal(const struct stage *stage, const float *rows, const float *x,
                                         int row, int64_t count, float sign, float *out)
{
    struct polyphase filter = *polyphase_of(stage);
    int up = (int)stage->reach.per, whole = (int)(stage->reach.step / up),
        rest = (int)(stage->reach.step % up);
    int64_t stride = item_floats(stage->out), newest = 0;
    for (int64_t m = 0; m < count; m++) {
        int terms = polyphase_taps_in_row(filter, up, row);
        const float *taps = rows + (int64_t)(row + 1) * filter.row_length - terms;
        const float *oldest = x + (newest + 1 - terms);
        float sum =
            terms <= TERMS_IN_FLOAT32 ? short_dot(taps, oldest, terms) : long_dot(taps, oldest, terms);
        out[m * stride] += sign * sum;
        row += rest;
        newest += whole + (row >= up);
        row -= row >= up ? up : 0;
    }
}

static int filter_chunk(struct cpu *cpu, const struct stage_call *call, int64_t record, struct range outputs)
{
    const struct stage *stage = call->stage;
    const struct polyphase *filter = polyphase_of(stage);
    const float *real_rows = (const float *)(call->tables + filter->real_rows);
    const float *imaginary_rows = (const float *)(call->tables + filter->imaginary_rows);
    struct polyphase_start start = polyphase_start_of(&stage->reach, outputs.first);
    struct range items = {start.newest + 1 - filter->row_length, reach_input(&stage->reach, outputs).end};
    int64_t inputs = range_count(items), count = range_count(outputs);
    float *signals = cpu_area_reserve(&cpu->scratch, 2 * inputs * (int64_t)sizeof(float));
    if (!signals)
        return -ENOMEM;

    int in_parts = format_parts(stage->in.format), parts = polyphase_filters_complex(stage) ? 2 : 1;
    float *out = memset(cpu_output(call, record, outputs.first), 0, (size_t)(count * item_bytes(stage->out)));
    for (int cell = 0; cell < stage->out.cells && cpu_goes_on(cpu);
         cell++, out += format_parts(stage->out.format)) {
        int64_t source = routing_source(filter->routing, cell),
                first_tap = polyphase_first_tap(*filter, cell);
        for (int part = 0; part < in_parts; part++)
            cpu_read_floats(call, record, source * in_parts + part, items, signals + part * inputs);
        if (parts > in_parts)
            memset(signals + inputs, 0, (size_t)inputs * sizeof *signals);
        if (filter->receivers)
            map_cpu_shift(
                signals, signals + inputs, items,
                ((const struct oscillator *)(call->tables + filter->oscillators))[cell % filter->receivers]);
        for (int part = 0; part < parts; part++) {
            const float *x = signals + part * inputs + filter->row_length - 1;
            filter_signal(stage, real_rows + first_tap, x, start.row, count, 1, out + part);
            if (filter->complex_taps)
                filter_signal(stage, imaginary_rows + first_tap, x, start.row, count, part ? -1.0F : 1.0F,
                              out + 1 - part);
        }
    }
    return 0;
}

int polyphase_cpu(struct cpu *cpu, const struct stage_call *call)
{
    const struct stage *stage = call->stage;
    int64_t inputs = max64(INPUT_CHUNK / stage->in.cells, 4 * (int64_t)polyphase_of(stage)->row_length);
    int64_t chunk = divide_up(inputs * stage->reach.per, stage->reach.step);
    for (int64_t record = 0; record < call->records; record++)
        for (int64_t m = call->out_range.first; m < call->out_range.end; m += chunk)
            if (filter_chunk(cpu, call, record, (struct range){m, min64(m + chunk, call->out_range.end)}) < 0)
                return -ENOMEM;
    return 0;
}
