#include "kernels/stages/interpolate.h"
#include "kernels/cpu/cpu.h"

/* It writes up to a vector past the last tap, and so reads a little of the table's next row or its padding.
 */
INLINED void find_weights(const struct interpolate *shape, const float *table, float offset, float *weights)
{
    int64_t taps = shape->taps;
    for (int64_t tap = 0; tap < taps; tap += VECTOR_FLOATS) {
        float8 weight = FLOATS_AT(table + (shape->terms - 1) * taps + tap);
        for (int term = shape->terms - 2; term >= 0; term--)
            weight = weight * offset + FLOATS_AT(table + term * taps + tap);
        FLOATS_AT(weights + tap) = weight;
    }
}

/* For an item of one cell, with the taps across a vector. */
INLINED void sum_taps(const float *weights, const float *x, int64_t count, int parts, float *y)
{
    float8 sums = {0};
    int64_t tap = 0;
    for (; tap + VECTOR_FLOATS / parts <= count; tap += VECTOR_FLOATS / parts) {
        float8 w = FLOATS_AT(weights + tap);
        sums += (parts == 1 ? w : FLOATS_PICK(w, w, 0, 0, 1, 1, 2, 2, 3, 3)) * FLOATS_AT(x + tap * parts);
    }
    float totals[2] = {(sums[0] + sums[2]) + (sums[4] + sums[6]), (sums[1] + sums[3]) + (sums[5] + sums[7])};
    for (; tap < count; tap++)
        for (int part = 0; part < parts; part++)
            totals[part] += weights[tap] * x[tap * parts + part];
    y[0] = parts == 1 ? totals[0] + totals[1] : totals[0];
    if (parts == 2)
        y[1] = totals[1];
}

/* For a larger item, with its floats across a vector. */
INLINED void sum_rows(const float *weights, const float *restrict x, int64_t count, int64_t floats,
                      float *restrict y)
{
    memset(y, 0, (size_t)floats * sizeof *y);
    for (int64_t tap = 0; tap < count; tap++, x += floats)
        for (int64_t i = 0; i < floats; i++)
            y[i] += weights[tap] * x[i];
}

CPU_VECTORIZED static void interpolate_record(const struct stage_call *call, int64_t record, float *weights)
{
    const struct interpolate *shape = interpolate_of(call->stage);
    int64_t floats = item_floats(call->stage->in);
    float *y = cpu_output(call, record, call->out_range.first);
    for (int64_t m = call->out_range.first; m < call->out_range.end; m++, y += floats) {
        struct interpolate_place place = interpolate_place_of(shape, m);
        int64_t first =
            max64(place.first + !interpolate_has_first(shape, place.offset), call->in_range.first);
        int64_t end = place.first + shape->taps - !interpolate_has_last(shape, place.offset);
        int64_t count = min64(end, call->in_range.end) - first;
        find_weights(shape, (const float *)(call->tables + shape->table), place.offset, weights);
        const float *used = weights + (first - place.first), *x = cpu_input(call, record, first);
        if (floats == 1)
            sum_taps(used, x, count, 1, y);
        else if (floats == 2)
            sum_taps(used, x, count, 2, y);
        else
            sum_rows(used, x, count, floats, y);
    }
}

int interpolate_cpu(struct cpu *cpu, const struct stage_call *call)
{
    size_t bytes = (size_t)(interpolate_of(call->stage)->taps + VECTOR_FLOATS) * sizeof(float);
    float *weights = cpu_area_reserve(&cpu->scratch, (int64_t)bytes);
    if (!weights)
        return -ENOMEM;
    for (int64_t record = 0; record < call->records; record++)
        interpolate_record(call, record, weights);
    return 0;
}
