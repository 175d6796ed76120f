#pragma once

#include "kernels/lowering/op.h"
#include "kernels/stages/interpolate.h"

/* Multiplies the rate by `change`, with a continuous filter. The input starts `lead` items before the time 0.
 */
int resample_append_continuous(struct lowering *lowering, struct kaiser_sinc filter, struct ratio change,
                               int64_t lead);
