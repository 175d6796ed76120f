/* The frame kernel, which also serves to transpose. */
#pragma once

#include "kernels/cuda/ends.cuh"

/* `count` frames of each record, the first from item `start` of the source. */
struct frame_set {
    int64_t start, hop, size, count, records;
};

/* out[record][m][cell][j] = source[record][start + m*hop + j][cell] */
void frame_gather(const cuda_source &source, const sink &out, frame_set frames, cudaStream_t stream);
