/* Transforms by FFTW. Each plan is estimated, never measured, and transforms one aligned line: FFTW repeats
 * its bits only on those terms. */
#include <stdlib.h>

#include "kernels/cpu/cpu.h"

#define ALIGNED_POINTS 16

/* The result lies a little more than a line after it, so that the two do not share their places in the cache.
 */
static bool reserve_lines(struct cpu_area *area, struct cpu_transform *transform)
{
    int64_t room = round_up(transform->size, ALIGNED_POINTS) + ALIGNED_POINTS;
    transform->line = cpu_area_reserve(area, 2 * room * (int64_t)sizeof(fftwf_complex));
    transform->result = transform->line ? transform->line + 2 * room : NULL;
    return transform->line != NULL;
}

static fftwf_plan plan_like(struct cpu_transform transform, int sign)
{
    return fftwf_plan_dft_1d((int)transform.size, (fftwf_complex *)transform.line,
                             (fftwf_complex *)transform.result, sign, FFTW_ESTIMATE);
}

struct cpu_fft *cpu_fft_make(int64_t size)
{
    struct cpu_area lines = {0};
    struct cpu_transform example = {.size = size};
    struct cpu_fft *fft = reserve_lines(&lines, &example) ? malloc(sizeof *fft) : NULL;
    /* What FFTW has learnt from other sizes would otherwise grow without bound. */
    fftwf_forget_wisdom();
    if (fft)
        *fft = (struct cpu_fft){plan_like(example, FFTW_FORWARD), plan_like(example, FFTW_BACKWARD)};
    cpu_area_release(&lines);
    return fft;
}

void cpu_fft_destroy(struct cpu_fft *fft)
{
    if (!fft)
        return;
    fftwf_destroy_plan(fft->forward);
    fftwf_destroy_plan(fft->backward);
    free(fft);
}

bool cpu_transform_of(struct cpu *cpu, const struct stage_call *call, struct cpu_transform *transform)
{
    *transform = (struct cpu_transform){.fft = call->fft, .size = call->stage->fft_size};
    return reserve_lines(&cpu->lines, transform);
}

void cpu_transform_run(const struct cpu_transform *transform, bool inverse)
{
    fftwf_execute_dft(inverse ? transform->fft->backward : transform->fft->forward,
                      (fftwf_complex *)transform->line, (fftwf_complex *)transform->result);
}
