/* One launch of a mixed FFT. A *line* is one transform in shared memory, and a block holds a *tile* of lines.
 *
 * The first pass reads a line from the input, and splits it into *rows*: row k will give the bins that are k
 * modulo that pass's radix. Of a real signal, half of the rows mirror the others, and are dropped. The middle
 * passes split each row further, in place, and the last writes the bins. */
#pragma once

#include "kernels/cuda/mixed_fft.cuh"

#define EVERY_RADIX(ROW)                                                                                     \
    ROW(20) ROW(16) ROW(15) ROW(12) ROW(10) ROW(8) ROW(7) ROW(6) ROW(5) ROW(4) ROW(3) ROW(2)

constexpr int MOST_FFT_PASSES = 12, MOST_TILE_THREADS = 768;

/* A transform that is too large for shared memory is a matrix, whose *strands* take one launch each way. */
enum class strand {
    WHOLE,
    DOWN,   /* point p of strand s is point s + p*width of the transform */
    ACROSS, /* its bin k is bin s + k*height */
};

struct fft_pass {
    divisor radix{1};
    divisor stride{1}; /* between a butterfly's points */
    float half_turns;  /* of the first twiddle */
};

/* What a block works out once for each of its lines. */
struct alignas(16) tile_line {
    int signal; /* the index in the input of item 0 */
    int item;   /* of its first point */
    int strand;
    int frames; /* that it transforms one after another: 1 unless it sums, and 0 if it is past the last line
                 */
    int out;    /* the index in the output of the order's index 0 */
    int first_bin, bin_count; /* that are wanted */
    bool resumes;             /* a sum that an earlier launch began */
};

struct tile_job {
    fft_job job;
    strand way;
    int size;         /* of a line */
    int other_size;   /* of the strands that go the other way, or 1 */
    float half_turns; /* of the whole transform's first twiddle */
    bool halves;      /* the rows that mirror others are dropped */
    int pass_count;
    fft_pass passes[MOST_FFT_PASSES];
    divisor rows{1}, last_butterflies{1}; /* of a line */
    int row_pitch, line_pitch;            /* are odd, to keep neighbouring threads off each other's banks */

    /* Lines count through [record][frame of the output][cell][strand]. */
    divisor strands{1}, cells{1}, frames{1};
    int first_frame, line_count;
    divisor tile_lines{1};
    /* Whether neighbouring threads take neighbouring lines, and not neighbouring points, so that they
     * coalesce. */
    bool reads_by_line, writes_by_line;

    /* A line, its tile_line, and its totals. */
    int line_bytes(bool sums) const
    {
        return int(sizeof(tile_line)) + line_pitch * int(sizeof(float2) + sums * sizeof(float));
    }
};

void mixed_fft_launch(const tile_job &tiles, launch_shape grid, cudaStream_t stream);
