#include "kernels/stages/spectrum.h"
#include "kernels/cpu/cpu.h"

#define RUN_VECTORS 4 /* of sums under way at once */

/* Points of the line that follow one another, and have the same number of terms. */
struct run {
    const float *x, *w; /* the first term of the first point, and its weight */
    int64_t points, terms;
    int64_t size; /* the samples from one term of a point to its next */
    float *sums;
};

/* These two give RUN_VECTORS vectors of sums, from `point` on. */
INLINED void sum_real_vectors(struct run run, int64_t point)
{
    float8 sums[RUN_VECTORS] = {0};
    for (int64_t k = 0, t = point; k < run.terms; k++, t += run.size)
        for (int j = 0; j < RUN_VECTORS; j++)
            sums[j] += FLOATS_AT(run.w + t + j * VECTOR_FLOATS) * FLOATS_AT(run.x + t + j * VECTOR_FLOATS);
    for (int j = 0; j < RUN_VECTORS; j++)
        FLOATS_AT(run.sums + point + j * VECTOR_FLOATS) = sums[j];
}

/* Each weight has to be doubled, which is quick only within a half of a vector. So of eight samples, one sum
 * has 0, 1, 4 and 5, and the next has 2, 3, 6 and 7. */
INLINED void sum_complex_vectors(struct run run, int64_t point)
{
    float8 sums[RUN_VECTORS] = {0};
    for (int64_t k = 0, t = point; k < run.terms; k++, t += run.size) {
        for (int j = 0; j < RUN_VECTORS; j += 2) {
            const float8 *x = &FLOATS_AT(run.x + 2 * t) + j, w = FLOATS_AT(run.w + t + j / 2 * VECTOR_FLOATS);
            sums[j] += FLOATS_PICK(w, w, 0, 0, 1, 1, 4, 4, 5, 5) * LOW_HALVES(x[0], x[1]);
            sums[j + 1] += FLOATS_PICK(w, w, 2, 2, 3, 3, 6, 6, 7, 7) * HIGH_HALVES(x[0], x[1]);
        }
    }
    float8 *out = &FLOATS_AT(run.sums + 2 * point);
    for (int j = 0; j < RUN_VECTORS; j += 2) {
        out[j] = LOW_HALVES(sums[j], sums[j + 1]);
        out[j + 1] = HIGH_HALVES(sums[j], sums[j + 1]);
    }
}

INLINED void sum_vectors(struct run run, int parts, int64_t point)
{
    if (parts == 1)
        sum_real_vectors(run, point);
    else
        sum_complex_vectors(run, point);
}

INLINED void sum_run_of(struct run run, int parts)
{
    int64_t point = 0, step = RUN_VECTORS * VECTOR_FLOATS / parts;
    for (; point + step <= run.points; point += step)
        sum_vectors(run, parts, point);
    /* The last few are done with some that have been done already. */
    if (point < run.points && point > 0) {
        sum_vectors(run, parts, run.points - step);
        return;
    }
    for (; point < run.points; point++) {
        float sums[2] = {0};
        for (int64_t k = 0, t = point; k < run.terms; k++, t += run.size)
            for (int part = 0; part < parts; part++)
                sums[part] += run.w[t] * run.x[t * parts + part];
        memcpy(run.sums + point * parts, sums, (size_t)parts * sizeof *sums);
    }
}

CPU_VECTORIZED static void sum_run(struct run run, int parts)
{
    if (parts == 1)
        sum_run_of(run, 1);
    else
        sum_run_of(run, 2);
}

CPU_VECTORIZED static void sum_run_with_complex_weights(struct run run)
{
    float *restrict sums = memset(run.sums, 0, (size_t)run.points * 2 * sizeof *sums);
    for (int64_t k = 0; k < run.terms; k++) {
        const float *restrict x = run.x + 2 * k * run.size, *restrict w = run.w + 2 * k * run.size;
        for (int64_t i = 0; i < 2 * run.points; i += 2) {
            sums[i] += w[i] * x[i] - w[i + 1] * x[i + 1];
            sums[i + 1] += w[i] * x[i + 1] + w[i + 1] * x[i];
        }
    }
}

/* Weights the frame and wraps it onto the line. A run ends where the line does, or the frame's last turn. */
static void wrap(const struct stage_call *call, const float *frame, int64_t start,
                 const struct cpu_transform *transform)
{
    const struct spectrum *spectrum = spectrum_of(call->stage);
    const float *weights = (const float *)(call->tables + spectrum->weights);
    int64_t size = transform->size, turns = spectrum->length / size, rest = spectrum->length % size;
    int64_t point = spectrum->anchored ? modulo(start, size) : 0;
    for (int64_t t = 0; t < size;) {
        struct run run = {.x = frame + t * transform->parts,
                          .w = weights + t * (spectrum->complex_weights ? 2 : 1),
                          .points = min64(size - point, (t < rest ? rest : size) - t),
                          .terms = turns + (t < rest),
                          .size = size,
                          .sums = transform->line + point * transform->parts};
        if (spectrum->complex_weights)
            sum_run_with_complex_weights(run);
        else
            sum_run(run, transform->parts);
        t += run.points;
        point = point + run.points < size ? point + run.points : 0;
    }
}

static void write_bins(const struct spectrum *spectrum, float *line, float *out)
{
    struct bins bins = spectrum->bins;
    for (int part = 0; part < 2; part++) {
        line[part] *= spectrum->edge_gain;
        if (bins.size % 2 == 0)
            line[bins.size + part] *= spectrum->edge_gain;
    }
    size_t before_wrap = (size_t)min64(bins.count, bins.size - bins.rotation);
    memcpy(out, line + 2 * (size_t)bins.rotation, 2 * sizeof *out * before_wrap);
    memcpy(out + 2 * before_wrap, line, 2 * sizeof *out * ((size_t)bins.count - before_wrap));
}

int spectrum_cpu(struct cpu *cpu, const struct stage_call *call)
{
    const struct stage *stage = call->stage;
    const struct spectrum *spectrum = spectrum_of(stage);
    struct cpu_transform transform;
    float *frame = cpu_area_reserve(&cpu->scratch, spectrum->length * (int64_t)sizeof(fftwf_complex));
    bool is_real = !stage->in.format.is_complex && !spectrum->complex_weights &&
                   spectrum->bins.rotation + spectrum->bins.count <= spectrum->bins.size / 2 + 1;
    if (!cpu_transform_of(cpu, call, is_real, &transform) || !frame)
        return -ENOMEM;

    float *out = call->out;
    for (int64_t record = 0; record < call->records; record++) {
        for (int64_t m = call->out_range.first; m < call->out_range.end; m++) {
            struct range items = {frame_start(stage->reach, m),
                                  frame_start(stage->reach, m) + spectrum->length};
            for (int64_t cell = 0; cell < stage->in.cells && cpu_goes_on(cpu);
                 cell++, out += 2 * (int64_t)spectrum->bins.count) {
                const float *samples = cpu_view_cells(call, record, cell, items, transform.parts, frame);
                if (spectrum->weighted)
                    wrap(call, samples, items.first, &transform);
                cpu_transform_forward(&transform, spectrum->weighted ? transform.line : samples,
                                      transform.result);
                write_bins(spectrum, transform.result, out);
            }
        }
    }
    return 0;
}
