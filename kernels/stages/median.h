/* Medians, as two kinds of stage. A *median* has windows that lie end to end, and gives NumPy's. A *moving*
 * one has a window at every index, and gives the value of rank size/2, as scipy.ndimage does.
 *
 * Neither sorts. Values become *keys*, which are integers in the same order, and a key of some rank is found
 * by counting those below a guess. That is exact, so the bits cannot depend on how the work is shared. */
#pragma once

#include "kernels/stages/windows.h"

#define MOST_MOVING_MEDIAN 8192 /* its window is held in a GPU's shared memory */
#define NAN_KEY UINT32_MAX
#define KEY_BITS 32

int median_append(struct program *program, struct windows windows, struct reach reach);
int moving_median_append(struct program *program, struct windows windows, struct reach reach);

PORTABLE uint32_t median_key(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return value != value ? NAN_KEY : bits >> 31 ? ~bits : bits | 1U << 31;
}

PORTABLE float median_value(uint32_t key)
{
    uint32_t bits = key >> 31 ? key ^ 1U << 31 : ~key;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* The key with `rank` others before it in order, a bit at a time. */
PORTABLE uint32_t median_select(const uint32_t *keys, int count, int rank)
{
    uint32_t found = 0;
    for (int bit = KEY_BITS - 1; bit >= 0; bit--) {
        uint32_t guess = found | 1U << bit;
        int below = 0;
        for (int i = 0; i < count; i++)
            below += keys[i] < guess;
        found = below <= rank ? guess : found;
    }
    return found;
}

/* The same, given the answer for keys of which just one was different. It has moved one place at most. The
 * differences wrap, so the least of each kind is that of the nearest key on one side. */
PORTABLE uint32_t median_follow(const uint32_t *keys, int count, int rank, uint32_t last)
{
    uint32_t down = UINT32_MAX, up = UINT32_MAX;
    int below = 0, above = 0;
    for (int i = 0; i < count; i++) {
        uint32_t gap_below = last - 1 - keys[i], gap_above = keys[i] - 1 - last;
        below += keys[i] < last;
        above += keys[i] > last;
        down = gap_below < down ? gap_below : down;
        up = gap_above < up ? gap_above : up;
    }
    return below > rank ? last - 1 - down : count - above <= rank ? last + 1 + up : last;
}

/* The moving medians of `count` windows, of which the first starts at `keys`. As in NumPy, a NaN wins. */
PORTABLE void median_slide(const uint32_t *keys, int size, int count, float *out, int out_stride)
{
    int last_nan = -1;
    for (int i = 0; i < size - 1; i++)
        last_nan = keys[i] == NAN_KEY ? i : last_nan;
    uint32_t middle = median_select(keys, size, size / 2);
    for (int i = 0; i < count; i++) {
        last_nan = keys[i + size - 1] == NAN_KEY ? i + size - 1 : last_nan;
        middle = i == 0 ? middle : median_follow(keys + i, size, size / 2, middle);
        out[i * out_stride] = median_value(last_nan >= i ? NAN_KEY : middle);
    }
}

/* What is known of a window beside its key of rank size/2. */
struct median_survey {
    int below;          /* the keys that are less, */
    uint32_t next_down; /* and the greatest of those */
    uint32_t greatest;
};

PORTABLE void median_note(struct median_survey *survey, uint32_t middle, uint32_t key)
{
    survey->below += key < middle;
    survey->next_down = key < middle && key > survey->next_down ? key : survey->next_down;
    survey->greatest = key > survey->greatest ? key : survey->greatest;
}

/* NumPy's: the mean of the middle two, if the size is even. */
PORTABLE float median_of(struct median_survey survey, uint32_t middle, int size)
{
    if (survey.greatest == NAN_KEY)
        return median_value(NAN_KEY);
    if (size % 2 || survey.below < size / 2)
        return median_value(middle);
    return median_value(survey.next_down) / 2 + median_value(middle) / 2;
}
