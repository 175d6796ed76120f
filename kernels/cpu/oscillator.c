#include "kernels/cpu/oscillator.h"

#include "kernels/cpu/vector.h"

/* The phase is split into the nearest quarter turn and a rest within an eighth, where these Taylor series
 * are good to 2e-9. */
INLINED void phasor_of(uint32_t phase, float *re, float *im)
{
    uint32_t quarter = (phase + (1U << 29)) >> 30;
    float x = (float)(int32_t)(phase - (quarter << 30)) * RADIANS_PER_PHASE_UNIT, xx = x * x;
    float sine = x + x * xx * (-1.0F / 6 + xx * (1.0F / 120 + xx * (-1.0F / 5040 + xx * (1.0F / 362880))));
    float cosine =
        1 +
        xx * (-0.5F + xx * (1.0F / 24 + xx * (-1.0F / 720 + xx * (1.0F / 40320 - xx * (1.0F / 3628800)))));
    float sign = quarter & 2 ? -1.0F : 1.0F;
    *re = sign * (quarter & 1 ? -sine : cosine);
    *im = sign * (quarter & 1 ? cosine : sine);
}

/* Of the items first, first + step, and so on. */
CPU_VECTORIZED static void fill_phasors(struct oscillator oscillator, int64_t first, int64_t step, int count,
                                        float *restrict re, float *restrict im)
{
    for (int i = 0; i < count; i++)
        phasor_of(oscillator_phase(oscillator, first + i * step), re + i, im + i);
}

void phasors_init(struct phasors *phasors, struct oscillator oscillator)
{
    phasors->oscillator = oscillator;
    fill_phasors(oscillator, 0, 1, PHASOR_BLOCK, phasors->re, phasors->im);
}

/* Shifts `count` items of a block, from `place` on. */
INLINED void shift_block(const struct phasors *phasors, float start_re, float start_im, int64_t place,
                         int64_t count, float *restrict re, float *restrict im)
{
    for (int64_t i = 0; i < count; i++) {
        float c = start_re * phasors->re[place + i] - start_im * phasors->im[place + i];
        float s = start_re * phasors->im[place + i] + start_im * phasors->re[place + i];
        float x = re[i], y = im[i];
        re[i] = x * c - y * s;
        im[i] = x * s + y * c;
    }
}

CPU_VECTORIZED static void shift_blocks(const struct phasors *phasors, struct range items, float *re,
                                        float *im)
{
    enum {
        BLOCKS = 2 * VECTOR_FLOATS
    };
    float starts_re[BLOCKS], starts_im[BLOCKS];
    int64_t place = modulo(items.first, PHASOR_BLOCK), n = items.first;
    while (n < items.end) {
        fill_phasors(phasors->oscillator, n - place, PHASOR_BLOCK, BLOCKS, starts_re, starts_im);
        for (int b = 0; b < BLOCKS && n < items.end; b++, place = 0) {
            int64_t count = min64(PHASOR_BLOCK - place, items.end - n), at = n - items.first;
            /* The constants let the compiler unroll a whole block. */
            if (count == PHASOR_BLOCK)
                shift_block(phasors, starts_re[b], starts_im[b], 0, PHASOR_BLOCK, re + at, im + at);
            else
                shift_block(phasors, starts_re[b], starts_im[b], place, count, re + at, im + at);
            n += count;
        }
    }
}

void phasors_shift(const struct phasors *phasors, struct range items, float *re, float *im)
{
    shift_blocks(phasors, items, re, im);
}
