/* Moving windows along time that are so short that each is best worked out by itself. */
#pragma once

#include "kernels/cuda/ends.cuh"

/* For a moving stage or a moving median. */
bool short_windows_fit(const stage *windows);
void short_windows_launch(const cuda_call &call);

inline unsigned short_windows_traits(const stage *windows)
{
    return short_windows_fit(windows) ? TAKES_PACKED : 0;
}
