/* The two tiled polyphase kernels. Each serves real taps and a few channels, where its shape fits. */
#pragma once

#include "kernels/cuda/ends.cuh"

extern "C" {
#include "kernels/stages/polyphase/polyphase.h"
}

bool decimator_fits(const stage *filter);
void decimator_launch(const cuda_call &fused);

bool resampler_fits(const stage *filter);
void resampler_launch(const cuda_call &fused);
