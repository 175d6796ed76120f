/* The faster of the two kernels for `mix`, and the shapes that it serves. */
#pragma once

#include "kernels/cuda/ends.cuh"

bool mix_rows_fits(const stage *mix);
void mix_rows_launch(const cuda_call &fused);
