#pragma once

#include "kernels/lowering/op.h"
#include "kernels/stages/reduce.h"

#define MOST_WINDOW ((int64_t)1 << 32)

/* Reads the length of a reduction's window: a count, or `all`. */
int integrate_read_window(struct lowering *lowering, const char *key, int64_t *window);

/* Reads the argument op, which must suit the signal. */
int integrate_read_op(struct lowering *lowering, enum reduce_op *op);
