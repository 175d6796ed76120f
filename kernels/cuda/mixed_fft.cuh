/* FFTs of any size whose prime factors are at most 7, with the reading of frames and the writing of bins
 * fused in.
 *
 * mixed_fft.cu plans them, and mixed_fft_kernel.cu runs them. Unlike shared_fft, they know their size only
 * when they run, and a real signal costs them little more than half. */
#pragma once

#include "kernels/cuda/ends.cuh"

extern "C" {
#include "kernels/stages/bins.h"
#include "kernels/stages/reduce.h"
}

/* There is a transform for each frame of each cell of each record. */
struct fft_extent {
    int records, cells, frames;

    int64_t count() const
    {
        return int64_t(records) * cells * frames;
    }
};

/* Where they lie in an array. Point p of frame f is item start + f*hop + p, if that is from 0 to below
 * `items`; and that is at origin + record*record_stride + cell*cell_stride + item*item_stride. */
struct fft_layout {
    int origin, record_stride, cell_stride, item_stride;
    int start, hop, items;

    /* [record][item][cell], as a stage's arrays are. */
    static fft_layout interleaved(int items, int cells, int start, int hop)
    {
        return {0, items * cells, 1, cells, start, hop, items};
    }

    /* [record][cell][frame][point] */
    static fft_layout packed(fft_extent extent, int points)
    {
        int items = extent.frames * points;
        return {0, extent.cells * items, items, 1, 0, points, items};
    }
};

struct fft_input {
    const void *data;
    struct format format;
    fft_layout layout;               /* items that are not there are zeros */
    const float *window = nullptr;   /* a factor for each point, */
    const float2 *factors = nullptr; /* or complex ones, for complex input */
    bool conjugates = false;         /* after those */
};

struct fft_output {
    sink to;
    fft_layout layout; /* its points are the indices of `order`. Items that are not there are left out, */
    bins order;
    int first_bin = 0; /* and so are the bins before this */
    float edge_gain = 1;
    float2 gains = {1, 1}; /* for the real and the imaginary part */
    /* A real signal may instead give its Hartley transform, which has every bin and is real: the real part
     * less the imaginary one, after any of these factors. Twice over, it gives the signal times its size. */
    bool is_hartley = false;
    const float2 *factors = nullptr;
    /* Or a frame of the output may combine the powers of several of the input. */
    bool sums = false;
    reduce_rows rows = {};
    reduce_op op = REDUCE_SUM;
};

/* If the output's order leaves out the mirror images, the input must be real. */
struct fft_job {
    fft_extent extent;
    fft_input in;
    fft_output out;

    /* The transforms from `first` on. Parts that share a sum must run in the order of their frames. */
    fft_job part(fft_extent first, fft_extent count) const;
};

/* The largest size has room for two arrays in the least scratch memory that a lane has. */
constexpr int64_t MIXED_FFT_ROOM_BYTES = CUDA_FFT_BATCH_POINTS * int64_t(sizeof(float2));
constexpr int MOST_MIXED_FFT_SIZE = CUDA_FFT_BATCH_POINTS / 2;

bool mixed_fft_fits(int64_t size);

/* What mixed_fft() needs for each transform that it runs at a time; it must get room for one. */
int64_t mixed_fft_scratch_bytes(bins order);

void mixed_fft(const fft_job &job, scratch room, cudaStream_t stream);

/* Calls `body(first, count)` for parts of at most `most` transforms, with a signal's frames in order. */
template <class Body>
void for_each_part(fft_extent all, int64_t most, Body body)
{
    constexpr int GOOD_RUN = 32; /* of frames, which may share input or a sum */
    assert(most > 0);
    fft_extent each;
    each.frames = int(min64(all.frames, max64(most / all.cells, min64(most, GOOD_RUN))));
    each.cells = int(min64(all.cells, most / each.frames));
    each.records = int(min64(all.records, most / each.frames / each.cells));
    for (int record = 0; record < all.records; record += each.records)
        for (int cell = 0; cell < all.cells; cell += each.cells)
            for (int frame = 0; frame < all.frames; frame += each.frames)
                body(fft_extent{record, cell, frame},
                     fft_extent{int(min64(each.records, all.records - record)),
                                int(min64(each.cells, all.cells - cell)),
                                int(min64(each.frames, all.frames - frame))});
}
