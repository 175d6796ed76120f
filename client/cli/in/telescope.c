#include "client/cli/in/telescope.h"

#include <string.h>

#include "client/cli/common/say.h"

int telescope_set_axes(struct input *input, const struct input_axis *axes, int count, struct error *error)
{
    int64_t cells = 1;
    input->channels = 1;
    for (const struct input_axis *axis = axes; axis < axes + count; axis++) {
        if (axis->length == 1)
            continue;
        input->axes[input->axis_count++] = *axis;
        input->channels = axis->length;
        cells = multiply_saturating(cells, axis->length);
    }
    if (input->axis_count == 1 && input->axes->step_hz == 0)
        input->axis_count = 0;
    if (cells > TELESCOPE_MOST_CELLS)
        return error_set(error, -E2BIG, "each of its time steps has more than the limit of %d samples",
                         TELESCOPE_MOST_CELLS);
    return 0;
}

double telescope_set_band(struct input *input, double middle_mhz, double width_mhz, int64_t channels,
                          bool is_real)
{
    if (width_mhz < 0)
        say_warning("%s is a lower sideband: frequencies within %s run downwards, and are shown mirrored",
                    input->name, channels > 1 ? "each channel" : "it");
    input->center_hz = middle_mhz * 1e6;
    /* Real samples of one band have its edge at 0 Hz. */
    if (is_real && channels == 1)
        input->center_hz = middle_mhz != 0 && width_mhz > 0 ? (middle_mhz - width_mhz / 2) * 1e6 : 0;
    return channels > 1 ? width_mhz * 1e6 / (double)channels : 0;
}

static inline void copy_runs(char *to, int64_t to_stride, const char *from, int64_t from_stride, size_t bytes,
                             int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * to_stride, from + i * from_stride, bytes);
}

/* With a size that the compiler knows, each copy is one move and not a call. */
void telescope_copy_runs(char *to, int64_t to_stride, const char *from, int64_t from_stride, int64_t bytes,
                         int64_t count)
{
    if (bytes == 1)
        copy_runs(to, to_stride, from, from_stride, 1, count);
    else if (bytes == 2)
        copy_runs(to, to_stride, from, from_stride, 2, count);
    else if (bytes == 4)
        copy_runs(to, to_stride, from, from_stride, 4, count);
    else if (bytes == 8)
        copy_runs(to, to_stride, from, from_stride, 8, count);
    else
        copy_runs(to, to_stride, from, from_stride, (size_t)bytes, count);
}
