#include "kernels/ops/framing.h"

static int frame_lower(struct lowering *lowering)
{
    struct reach frames;
    if (framing_read(lowering, MOST_CELLS, false, &frames) < 0 ||
        lowering_add_axis(lowering, axis_of_time(&lowering->signal, "frame", frame_size(frames))) < 0)
        return -EINVAL;
    return frame_append(&lowering->program, frames);
}

static const struct op_param frame_params[] = {
    {"size", "N|SECONDS", NULL, "items in a frame"},
    {"hop", "N|SECONDS", NULL, "items from one frame to the next; by default, size"},
    {"center", "true|false", "false", "pad each end with size//2 zeros"},
    NAME_PARAM("frame"),
    {0},
};

const struct op op_frame = {
    .name = "frame",
    .summary = "Cut time into frames, along a new last axis",
    .definition = "sliding_window_view(x, size, axis=0)[::hop]",
    .example = "frame size=1000 name=range",
    .params = frame_params,
    .lower = frame_lower,
};
