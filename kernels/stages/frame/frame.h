/* Frame: y[m][cell][j] = x[m*hop - pad + j][cell]. The stage's reach says all that there is to say. */
#pragma once

#include "kernels/stages/stage.h"

struct program;

/* Whole frames of a signal that has `pad` zeros at each end. */
struct reach frame_reach(int64_t size, int64_t hop, int64_t pad);

int frame_append(struct program *program, struct reach reach);

PORTABLE int64_t frame_size(struct reach reach)
{
    return reach.last - reach.first + 1;
}

/* The index of the first input of frame `index`. */
PORTABLE int64_t frame_start(struct reach reach, int64_t index)
{
    return index * reach.step + reach.first;
}
