/* Interpolation of a few cells whose outputs lie close together, so that shared memory holds a tile's input.
 */
#pragma once

#include "kernels/cuda/ends.cuh"

extern "C" {
#include "kernels/stages/interpolate.h"
}

bool interpolate_staged_fits(const stage *filter);
void interpolate_staged_launch(const cuda_call &call);
