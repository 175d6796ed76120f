/* Frame: y[m][cell][j] = x[m*hop - pad + j][cell]. The stage's reach says all that there is to say. */
#pragma once

#include "kernels/graph/stage.h"

struct program;

/* Whole frames of a signal that has `pad` zeros at each end. */
struct reach frame_reach(int64_t size, int64_t hop, int64_t pad);

int frame_append(struct program *program, struct reach reach);

PORTABLE int64_t frame_size(struct reach reach)
{
    return reach.last - reach.first + 1;
}

/* Whether the frames lie end to end from index 0, and so hold each input once. */
static inline bool frame_tiles(struct reach reach)
{
    return reach.first == 0 && frame_size(reach) == reach.step;
}

/* The index of the first input of frame `index`. */
PORTABLE int64_t frame_start(struct reach reach, int64_t index)
{
    return index * reach.step + reach.first;
}
