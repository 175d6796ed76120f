#pragma once

#include "kernels/cuda/cuda.h"

/* cuda_fft_run() on a whole batch that lies elsewhere. `from` is kept, unless it is `to`. */
bool cuda_fft_run_between(struct cuda_lane *lane, const struct cuda_fft *fft, const float2 *from, float2 *to,
                          bool inverse);
