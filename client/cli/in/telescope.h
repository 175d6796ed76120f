/* What the readers of radio telescopes' formats share. */
#pragma once

#include "client/cli/in/input.h"

#define TELESCOPE_MOST_CELLS 65536

/* Gives an item these axes, less those of length 1. One that is left alone becomes `channel`, unless it has
 * frequencies. */
int telescope_set_axes(struct input *input, const struct input_axis *axes, int count, struct error *error);

/* Sets the centre of a band that is cut into `channels`. A negative width means
 * that frequencies run downwards. Returns the step from one channel to the next, or 0 if there is none. */
double telescope_set_band(struct input *input, double middle_mhz, double width_mhz, int64_t channels,
                          bool is_real);

/* Copies `count` runs of `bytes`, which lie a stride apart on each side. */
void telescope_copy_runs(char *to, int64_t to_stride, const char *from, int64_t from_stride, int64_t bytes,
                         int64_t count);
