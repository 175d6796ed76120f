/* The two tiled polyphase kernels. Each serves real taps and a few channels, where its shape fits. */
#pragma once

#include "kernels/cuda/ends.cuh"

extern "C" {
#include "kernels/stages/polyphase/polyphase.h"
}

/* For each cell of the output: the cell of the source that it filters, and how that is mixed first. */
struct tuning {
    const oscillator *bank;
    int receivers, cells;

    explicit tuning(const cuda_call &fused)
    {
        const polyphase *filter = polyphase_of(fused.call.stage);
        bank = filter->receivers
                   ? reinterpret_cast<const oscillator *>(fused.call.tables + filter->oscillators)
                   : nullptr;
        receivers = filter->receivers;
        cells = int(fused.call.stage->out.cells);
    }

    __device__ int source_cell(int cell) const
    {
        return bank ? cell / receivers : cell;
    }

    __device__ mixer mixer_of(const cuda_source &source, int cell) const
    {
        return bank ? mixer{true, bank[cell % receivers]} : mixer{source.mixes, source.oscillator};
    }
};

bool decimator_fits(const stage *filter);
void decimator_launch(const cuda_call &fused);

bool resampler_fits(const stage *filter);
void resampler_launch(const cuda_call &fused);
