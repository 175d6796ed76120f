/* Transforms by FFTW. Each plan is estimated, never measured, and transforms one aligned line: FFTW repeats
 * its bits only on those terms. */
#include <stdlib.h>

#include "kernels/cpu/cpu.h"

#define ALIGNED_POINTS 16
#define ALIGNED_BYTES 32         /* is enough for FFTW to run a plan on another line */
#define MOST_REAL_SIZE (1 << 20) /* beyond this, every transform would pay too much for the real ones */

struct plans {
    fftwf_plan forward, backward;
};

/* Real samples are taken in pairs as complex ones, and a transform of half the size is then untangled. FFTW's
 * own real transforms, when estimated, are no faster than its complex ones. */
struct cpu_fft {
    struct plans whole, half;
    float *weights; /* of untangle(); NULL, with no `half`, if the size is odd or large */
};

static int64_t line_points(int64_t size)
{
    return round_up(size, ALIGNED_POINTS) + ALIGNED_POINTS;
}

/* The result lies a little more than a line after it, so that the two do not share their places in the cache.
 */
static bool reserve_lines(struct cpu_area *area, struct cpu_transform *transform)
{
    int64_t room = line_points(transform->size);
    transform->line = cpu_area_reserve(area, 2 * room * (int64_t)sizeof(fftwf_complex));
    transform->result = transform->line ? transform->line + 2 * room : NULL;
    return transform->line != NULL;
}

static struct plans plan_like(struct cpu_transform example, int64_t size)
{
    fftwf_complex *line = (fftwf_complex *)example.line, *result = (fftwf_complex *)example.result;
    return (struct plans){fftwf_plan_dft_1d((int)size, line, result, FFTW_FORWARD, FFTW_ESTIMATE),
                          fftwf_plan_dft_1d((int)size, line, result, FFTW_BACKWARD, FFTW_ESTIMATE)};
}

static void destroy_plans(struct plans plans)
{
    fftwf_destroy_plan(plans.forward);
    fftwf_destroy_plan(plans.backward);
}

/* w[k] = (1 - j exp(-2j pi k / size)) / 2, for k up to size / 2. */
static void fill_weights(float *weights, int64_t size)
{
    for (int64_t k = 0; k <= size / 2; k++) {
        double radians = 2 * M_PI * (double)k / (double)size;
        weights[2 * k] = (float)((1 - sin(radians)) / 2);
        weights[2 * k + 1] = (float)(-cos(radians) / 2);
    }
}

struct cpu_fft *cpu_fft_make(int64_t size)
{
    struct cpu_area lines = {0};
    struct cpu_transform example = {.size = size};
    int64_t weight_floats = size % 2 == 0 && size <= MOST_REAL_SIZE ? size + 2 : 0;
    struct cpu_fft *fft =
        reserve_lines(&lines, &example) ? malloc(sizeof *fft + (size_t)weight_floats * sizeof(float)) : NULL;
    /* What FFTW has learnt from other sizes would otherwise grow without bound. */
    fftwf_forget_wisdom();
    if (fft)
        *fft = (struct cpu_fft){.whole = plan_like(example, size)};
    if (fft && weight_floats) {
        fft->half = plan_like(example, size / 2);
        fft->weights = (float *)(fft + 1);
        fill_weights(fft->weights, size);
    }
    cpu_area_release(&lines);
    return fft;
}

void cpu_fft_destroy(struct cpu_fft *fft)
{
    if (!fft)
        return;
    destroy_plans(fft->whole);
    if (fft->weights)
        destroy_plans(fft->half);
    free(fft);
}

bool cpu_transform_of(struct cpu *cpu, const struct stage_call *call, bool is_real,
                      struct cpu_transform *transform)
{
    const struct cpu_fft *fft = call->fft;
    *transform = (struct cpu_transform){
        .fft = fft, .size = call->stage->fft_size, .parts = is_real && fft->weights ? 1 : 2};
    return reserve_lines(&cpu->lines, transform);
}

/* y[k] = c + w[k] (x[k] - c), where c = conj(x[half - k]), for k up to `half`. That turns the transform of
 * the pairs into the samples' spectrum. With conj(w), and doubled, it turns that back. */
CPU_VECTORIZED static void untangle(const float *restrict x, const float *restrict w, int64_t half,
                                    bool is_inverse, float *restrict y)
{
    const float8 conjugate = {1, -1, 1, -1, 1, -1, 1, -1};
    float sign = is_inverse ? -1 : 1, gain = is_inverse ? 2 : 1;
    int64_t i = 0;
    for (; i + VECTOR_FLOATS <= 2 * (half + 1); i += VECTOR_FLOATS) {
        float8 mirror = FLOATS_AT(x + 2 * (half + 1) - VECTOR_FLOATS - i), weight = FLOATS_AT(w + i);
        float8 c = FLOATS_PICK(mirror, mirror, 6, 7, 4, 5, 2, 3, 0, 1) * conjugate, d = FLOATS_AT(x + i) - c;
        FLOATS_AT(y + i) =
            gain *
            (c + (REAL_PARTS(weight) * d - IMAGINARY_PARTS(weight) * SWAP_PARTS(d) * (sign * conjugate)));
    }
    for (; i <= 2 * half; i += 2) {
        float c_re = x[2 * half - i], c_im = -x[2 * half - i + 1], d_re = x[i] - c_re, d_im = x[i + 1] - c_im;
        y[i] = gain * (c_re + (w[i] * d_re - sign * w[i + 1] * d_im));
        y[i + 1] = gain * (c_im + (w[i] * d_im + sign * w[i + 1] * d_re));
    }
}

/* A real transform uses only the first half of each line, so the second half of `result` is free. */
static float *pairs_spectrum(const struct cpu_transform *transform)
{
    return transform->result + line_points(transform->size);
}

/* A plan does not write to its input. */
static void execute(fftwf_plan plan, const float *from, float *to)
{
    fftwf_execute_dft(plan, (fftwf_complex *)from, (fftwf_complex *)to);
}

void cpu_transform_forward(const struct cpu_transform *transform, const float *samples, float *spectrum)
{
    const struct cpu_fft *fft = transform->fft;
    if ((uintptr_t)samples % ALIGNED_BYTES)
        samples =
            memcpy(transform->line, samples, (size_t)(transform->size * transform->parts) * sizeof(float));
    if (transform->parts == 2) {
        execute(fft->whole.forward, samples, spectrum);
        return;
    }
    float *pairs = pairs_spectrum(transform);
    execute(fft->half.forward, samples, pairs);
    memcpy(pairs + transform->size, pairs, sizeof(fftwf_complex)); /* a spectrum repeats */
    untangle(pairs, fft->weights, transform->size / 2, false, spectrum);
}

void cpu_transform_backward(const struct cpu_transform *transform)
{
    const struct cpu_fft *fft = transform->fft;
    if (transform->parts == 2) {
        execute(fft->whole.backward, transform->line, transform->result);
        return;
    }
    untangle(transform->line, fft->weights, transform->size / 2, true, pairs_spectrum(transform));
    execute(fft->half.backward, pairs_spectrum(transform), transform->result);
}
