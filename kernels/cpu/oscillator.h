/* Shifts signals in frequency. A signal's real and imaginary parts are in two arrays. */
#pragma once

#include "kernels/stages/map.h"

#define PHASOR_BLOCK 64

/* The phasor of item n is that of the start of its block, times that of its place in the block. Each comes
 * straight from an index, and blocks count from item 0, so nothing drifts or depends on the shard. */
struct phasors {
    struct oscillator oscillator;
    float re[PHASOR_BLOCK], im[PHASOR_BLOCK]; /* of each place */
};

void phasors_init(struct phasors *phasors, struct oscillator oscillator);

/* Multiplies each of `items` by its phasor, in place. */
void phasors_shift(const struct phasors *phasors, struct range items, float *re, float *im);
