/* The spectra that the devices give the detector.
 *
 * A *slot* is the mean power spectrum of a few frames, and a *row* is a run of slots. The detector scans only
 * each row's mean, and reads its slots only where a signal comes or goes. */
#pragma once

#include <math.h>
#include <stdint.h>

#define FRAMES_PER_SLOT 4 /* which overlap by half */
#define SLOTS_PER_ROW 16
#define MOST_ROWS_AT_ONCE 512

struct row {
    int64_t first_slot;
    int slot_count;             /* SLOTS_PER_ROW, but for the last row */
    const float *mean, *lowest; /* [bin], over its slots */
    const float *slots;         /* [slot][bin] */
};

/* How many times its true level a mean of noise over so many slots and bins exceeds as rarely as a normal
 * variable exceeds `sigmas`. It is the Wilson-Hilferty form of a gamma distribution's quantile. Overlapping
 * frames are not quite independent, and the window makes about two bins share their noise. */
static inline float noise_quantile(int slots, int bins, float sigmas)
{
    float independent = 0.95F * FRAMES_PER_SLOT * (float)slots * (float)(bins + 1) / 2;
    float root = 1 - 1 / (9 * independent) + sigmas / (3 * sqrtf(independent));
    return root * root * root;
}
