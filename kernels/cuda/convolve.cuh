/* What all the ways of convolving work on. */
#pragma once

#include "kernels/cuda/ends.cuh"

extern "C" {
#include "kernels/stages/convolve.h"
}

/* The items of the output that a line gives, which leaves out those that wrapped around, and where they go.
 */
struct span {
    int first;
    unsigned count;
    int base, jump; /* from one frame to the next, over the other cells */

    __device__ bool holds(int item) const
    {
        return unsigned(item - first) < count;
    }

    __device__ int index(int item, divisor frame) const
    {
        return base + item + frame.quotient(item) * jump;
    }
};

/* A line is one block of one output cell of one record. */
struct block_lines {
    cuda_source source; /* if it was transposed, each cell is a record of its own */
    sink out;
    routing routes;
    const float2 *responses;
    int size, grid, overlap;
    int blocks, in_cells, cells;
    int first, end;   /* the lines of a launch */
    int start;        /* of the first block's input, in the source */
    int first_output; /* the first block's origin() */
    int outputs;
    divisor frame; /* the output is [record][frame][cell][item of the frame] */
    power_sum sum;

    __device__ position position_of(int line) const
    {
        return position(line, blocks, cells);
    }

    /* The record and cell of the source. */
    __device__ position source_of(position at) const
    {
        int cell = routing_source(routes, at.cell);
        if (source.cells == 1)
            at.record = at.record * in_cells + cell;
        at.cell = source.cells == 1 ? 0 : cell;
        return at;
    }

    __device__ const float2 *response(position at) const
    {
        return responses + routing_row(routes, at.cell) * size;
    }

    /* The item of the output that the line's point 0 would be. */
    __device__ int origin(position at) const
    {
        return first_output + at.step * grid;
    }

    __device__ span span_of(position at) const
    {
        int first = max(0, origin(at) + overlap);
        return {first, unsigned(outputs - first), at.record * outputs * cells + at.cell * frame.value,
                (cells - 1) * frame.value};
    }

    __device__ float power_of(float2 value) const
    {
        return checked_power({value.x, sum.of_complex ? value.y : 0}, out.counts);
    }

    /* Writes cell j of a line's sum. `power_at` takes a point of the line. */
    template <class Power>
    __device__ void write_sum(int line, int j, Power power_at) const
    {
        float total = 0;
        for (int point = overlap + j; point < size; point += sum.size)
            total += power_at(point);
        static_cast<float *>(out.data)[line * sum.size + j] = total * sum.scale;
    }

    __device__ float2 read(int line, int point) const
    {
        position at = source_of(position_of(line));
        return source_at(source, at.record, at.cell, start + at.step * grid + point);
    }

    __device__ void write(int line, int point, float2 value) const
    {
        position at = position_of(line);
        if (span to = span_of(at); !sum.frames && to.holds(origin(at) + point))
            out.put(to.index(origin(at) + point, frame), value);
    }
};

/* The ways for blocks that do not fit in shared memory. The last returns false if cuFFT refused. */
bool convolve_mixed_fits(const stage *filter);
void convolve_mixed_launch(const cuda_call &fused, const block_lines &lines);
bool convolve_library_launch(const cuda_call &fused, block_lines lines);
