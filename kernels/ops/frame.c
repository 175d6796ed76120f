#include "kernels/ops/framing.h"
#include "kernels/stages/convolve.h"

static int frame_lower(struct lowering *lowering)
{
    struct reach frames;
    const char *name;
    if (framing_read(lowering, MOST_CELLS, false, &frames) < 0 || arg_name(lowering, "name", &name) < 0)
        return -EINVAL;
    struct axis axis = axis_of_time(&lowering->signal, name, frame_size(frames));
    if (signal_add_axis(&lowering->signal, axis, lowering->error) < 0)
        return -EINVAL;
    if (frame_tiles(frames))
        convolve_align(&lowering->program, frames.step);
    return frame_append(&lowering->program, frames);
}

static const struct op_param frame_params[] = {
    {"size", "N", NULL, "items in a frame"},
    {"hop", "N", NULL, "items from one frame to the next; by default, size"},
    {"center", "true|false", "false", "pad each end with size//2 zeros"},
    {"name", "WORD", "frame", "what the new axis is called"},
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
