#pragma once

#include "kernels/ops/op.h"

/* Reads the length of a reduction's window: a count, or `all`. */
int integrate_read_window(struct lowering *lowering, const char *key, int64_t *window);
