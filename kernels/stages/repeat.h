/* Repeat: y[m] = x[m / count], where `count` is the stage's reach.per. It only copies, so it is exact. */
#pragma once

#include "kernels/graph/stage.h"

struct program;

int repeat_append(struct program *program, int64_t count);
