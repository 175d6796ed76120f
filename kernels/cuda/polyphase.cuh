/* The tiled polyphase kernels. The last two need real taps. */
#pragma once

#include "kernels/cuda/ends.cuh"

extern "C" {
#include "kernels/stages/polyphase.h"
}

/* For each cell of the output: the cell of the source that it filters, and how that is shifted first. */
struct tuning {
    const oscillator *bank;
    routing routes;
    int cells;

    explicit tuning(const cuda_call &fused)
    {
        const polyphase *filter = polyphase_of(fused.call.stage);
        bank = filter->receivers
                   ? reinterpret_cast<const oscillator *>(fused.call.tables + filter->oscillators)
                   : nullptr;
        routes = filter->routing;
        cells = int(fused.call.stage->out.cells);
    }

    __device__ int source_cell(int cell) const
    {
        return routing_source(routes, cell);
    }

    __device__ shifter shifter_of(const cuda_source &source, int cell) const
    {
        return bank ? shifter{true, bank[cell % routes.fan_out]} : shifter{source.shifts, source.oscillator};
    }
};

bool columns_fits(const stage *filter);
void columns_launch(const cuda_call &fused);

bool decimator_fits(const stage *filter);
void decimator_launch(const cuda_call &fused);

bool resampler_fits(const stage *filter);
void resampler_launch(const cuda_call &fused);

bool phases_fits(const stage *filter);
void phases_launch(const cuda_call &fused);
