/* A bounded cache of FFTW plans. Each is estimated, never measured, and transforms one aligned line:
 * FFTW repeats its bits only on those terms. */
#include "kernels/cpu/cpu.h"

#define ALIGNED_POINTS 16
#define MOST_CACHED_POINTS ((int64_t)1 << 22)

void cpu_fft_release(struct cpu_fft *fft)
{
    if (fft->forward)
        fftwf_destroy_plan(fft->forward);
    if (fft->backward)
        fftwf_destroy_plan(fft->backward);
    fftwf_free(fft->line);
    *fft = (struct cpu_fft){0};
}

static bool create(struct cpu_fft *fft, int64_t size)
{
    int64_t room = round_up(size, ALIGNED_POINTS) + ALIGNED_POINTS;
    fftwf_complex *line = fftwf_alloc_complex(2 * (size_t)room);
    if (!line)
        return false;
    /* What FFTW has learnt from other sizes would otherwise grow without bound. */
    fftwf_forget_wisdom();
    *fft = (struct cpu_fft){size, (float *)line, (float *)(line + room),
                            fftwf_plan_dft_1d((int)size, line, line + room, FFTW_FORWARD, FFTW_ESTIMATE),
                            fftwf_plan_dft_1d((int)size, line, line + room, FFTW_BACKWARD, FFTW_ESTIMATE)};
    return true;
}

/* Keeps the few most recent whatever their size, since one chain may alternate between them. */
static void trim(struct cpu *cpu)
{
    int64_t points = 0;
    for (int i = 0; i < CPU_FFT_CACHE_ENTRIES; i++) {
        points += cpu->ffts[i].size;
        if (i >= 4 && points > MOST_CACHED_POINTS)
            cpu_fft_release(&cpu->ffts[i]);
    }
}

const struct cpu_fft *cpu_fft_get(struct cpu *cpu, int64_t size)
{
    size_t at = 0;
    while (at + 1 < CPU_FFT_CACHE_ENTRIES && cpu->ffts[at].size != size)
        at++;
    struct cpu_fft fft = cpu->ffts[at];
    if (fft.size != size) {
        cpu_fft_release(&cpu->ffts[at]);
        if (!create(&fft, size))
            return NULL;
    }
    memmove(cpu->ffts + 1, cpu->ffts, at * sizeof fft);
    cpu->ffts[0] = fft;
    trim(cpu);
    return cpu->ffts;
}
