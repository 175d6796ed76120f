/* The inner loops of the polyphase stage, on real values and real taps. They round differently, so the
 * choice between them must depend on the stage alone. */
#pragma once

#include "kernels/cpu/vector.h"
#include "kernels/stages/polyphase.h"

#define FILTER_MOST_TERMS_ACROSS 512 /* since those sums are in float32, and in order */

/* out[i] = sum_k taps[k] x[i + k*stride], for i below `count`. */
void filter_across(const float *taps, int terms, const float *x, int64_t stride, int64_t count, float *out);

/* Gives `count` outputs of one signal, the first of which has row `row` of the table `rows`. `x` starts a
 * row's length before the end of that output's window. */
void filter_signal(const struct stage *stage, const float *rows, int row, const float *x, int64_t count,
                   float *out);
