/* Reads frames, weighted and wrapped. However a point is read, its terms are added in the order of their
 * taps, so the choice among these ways never shows in the bits. */
#pragma once

#include "kernels/cuda/shared_fft.cuh"

extern "C" {
#include "kernels/stages/spectrum.h"
}

/* A call's frames: `count` for each cell of each record. */
struct frame_source {
    spectrum shape;
    cuda_source source;
    const float *weights;
    int64_t start, hop; /* in the source */
    int records, count, cells;

    /* Where a cell of a record is in the source, which may have been separated. */
    __device__ position locate(position at) const
    {
        if (source.cells != cells) {
            at.record += at.cell * records;
            at.cell = 0;
        }
        return at;
    }

    /* One point of the frame at `from`, which may reach outside the source. */
    __device__ float2 wrapped(position at, int64_t from, int point) const
    {
        if (!shape.weighted)
            return source_at(source, at.record, at.cell, from + point);
        float2 sum = {0, 0};
        for (int t = point; t < shape.length; t += shape.bins.size) {
            float2 x = source_at(source, at.record, at.cell, from + t);
            sum = shape.complex_weights ? multiply_add(reinterpret_cast<const float2 *>(weights)[t], x, sum)
                                        : multiply_add(weights[t], x, sum);
        }
        return sum;
    }

    /* Whether the unrolled loops can read `frames` frames, starting at `from`. */
    __device__ bool can_unroll(int64_t from, int frames) const
    {
        return from >= 0 && from + (frames - 1) * hop + shape.length <= source.count &&
               !shape.complex_weights;
    }
};

/* wrapped() for the sixteen points that thread `t` of an FFT holds. */
template <class Fft>
__device__ void wrap_frame(const frame_source &frames, position at, int from, int t, float2 *v)
{
#pragma unroll
    for (int r = 0; r < POINTS; r++)
        v[r] = {0, 0};
    with_run(frames.source, at.record, at.cell, from + t, [&](auto read, int stride) {
        if (!frames.shape.weighted) {
#pragma unroll
            for (int r = 0; r < POINTS; r++)
                v[r] = read[r * Fft::THREADS * stride];
            return;
        }
        const float *weights = frames.weights + t;
        int left = frames.shape.length;
#pragma unroll 2
        for (; left >= Fft::SIZE; left -= Fft::SIZE, weights += Fft::SIZE, read = read + Fft::SIZE * stride) {
#pragma unroll
            for (int r = 0; r < POINTS; r++)
                v[r] = multiply_add(__ldg(weights + r * Fft::THREADS), read[r * Fft::THREADS * stride], v[r]);
        }
#pragma unroll
        for (int r = 0; r < POINTS; r++) {
            if (t + r * Fft::THREADS >= left)
                break;
            v[r] = multiply_add(__ldg(weights + r * Fft::THREADS), read[r * Fft::THREADS * stride], v[r]);
        }
    });
}

/* wrapped() for a few points, `Spacing` apart from `point` on, of consecutive frames whose hop is `size`.
 * What one frame reads in a round of taps, the frame before it reads in the next round, so the samples slide
 * through registers: each is loaded and unpacked once, as is each weight. */
template <int Spacing, int Points, int Frames, class Read, class Value>
__device__ void wrap_sliding(const frame_source &frames, int size, Read read, int point,
                             Value (&sums)[Points][Frames])
{
    const float *weights = frames.weights + point;
    Value x[Points][Frames];
    auto add_tap = [&](int p, int tap) {
        float weight = __ldg(weights + tap);
#pragma unroll
        for (int f = 0; f < Frames; f++) {
            x[p][f] = f + 1 < Frames ? x[p][f + 1] : narrow<Value>(read[tap + f * size]);
            sums[p][f] = multiply_add(weight, x[p][f], sums[p][f]);
        }
    };
#pragma unroll
    for (int k = 0; k < Points * (Frames - 1); k++)
        x[k % Points][k / Points + 1] = narrow<Value>(read[k / Points * size + k % Points * Spacing]);

    /* After Frames rounds the samples are back in the same registers, so this loop moves none. */
    int left = frames.shape.length;
#pragma unroll 1
    for (; left >= Frames * size;
         left -= Frames * size, weights += Frames * size, read = read + Frames * size) {
#pragma unroll
        for (int k = 0; k < Points * Frames; k++)
            add_tap(k % Points, k / Points * size + k % Points * Spacing);
    }
    if (point >= left)
        return;
#pragma unroll
    for (int k = 0; k < Points * Frames; k++)
        if (int tap = k / Points * size + k % Points * Spacing; point + tap < left)
            add_tap(k % Points, tap);
}

/* Whether this is a filter bank that is deep enough to gain by sliding, if its source has one cell. */
bool spectrum_shared_slides(const frame_source &frames);

bool spectrum_real_fits(const stage *frames);

/* The ways to transform frames. The last returns false if cuFFT refused. */
void spectrum_real_launch(const cuda_call &fused, const frame_source &frames);
void spectrum_shared_launch(const cuda_call &fused, const frame_source &frames);
void spectrum_mixed_launch(const cuda_call &fused, const frame_source &frames, scratch room);
bool spectrum_library_launch(const cuda_call &fused, const frame_source &frames);
