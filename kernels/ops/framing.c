#include "kernels/ops/framing.h"

#include <inttypes.h>

#include "kernels/design/window.h"
#include "kernels/ops/filtering.h"

int framing_read(struct lowering *lowering, int64_t most_size, bool overlapped, struct reach *frames)
{
    int64_t size, hop;
    bool centred = false;
    if (arg_count(lowering, "size", most_size, &size) < 0 ||
        arg_count_or(lowering, "hop", MOST_HOP, overlapped ? size - size / 2 : size, &hop) < 0 ||
        (arg_given(lowering, "center") && arg_flag(lowering, "center", &centred) < 0))
        return -EINVAL;
    *frames = frame_reach(size, hop, centred ? size / 2 : 0);
    return 0;
}

int framing_window(struct lowering *lowering, int64_t size, struct coefficients *window)
{
    const char *text;
    if (arg_text(lowering, "window", &text) < 0)
        return -EINVAL;
    if (!strchr("@+-.0123456789", *text)) {
        if (program_coefficients(&lowering->program, size, window) < 0)
            return lowering->error->code;
        /* One value is enough for a draft to check the name, and to have a sum. */
        int64_t count = program_is_draft(&lowering->program) ? 1 : size;
        return window_periodic(text, window->values, count, lowering->error);
    }
    if (arg_values(lowering, "window", "", MOST_FFT_SIZE, window) < 0)
        return lowering->error->code;
    if (window->count != size)
        return lowering_fail(lowering, "the window has %" PRId64 " values, but the transform has %" PRId64,
                             window->count, size);
    return window->is_complex ? lowering_fail(lowering, "the window must be real") : 0;
}

int framing_normalize(struct lowering *lowering, struct coefficients *window)
{
    double sum = 0, size = 0;
    for (int64_t i = 0; i < window->count; i++) {
        sum += creal(window->values[i]);
        size += fabs(creal(window->values[i]));
    }
    if (fabs(sum) <= 1e-12 * size)
        return lowering_fail(lowering, "the window sums to 0, so it cannot be scaled by its sum");
    filtering_scale(window, 1 / sum);
    return 0;
}

int framing_append_spectrum(struct lowering *lowering, struct reach frames, struct spectrum spectrum,
                            const struct coefficients *weights)
{
    struct axis time = axis_of_time(&lowering->signal, "frame", spectrum.bins.size);
    struct axis frequency =
        axis_transformed(&lowering->signal, time, spectrum.bins, !lowering_is_complex(lowering));
    if (lowering_add_axis(lowering, frequency) < 0)
        return -EINVAL;
    lowering->signal.unit = UNIT_AMPLITUDE;
    return spectrum_append(&lowering->program, frames, spectrum, weights);
}

struct spectrum framing_spectrum(const struct lowering *lowering, int64_t size, bool ascending)
{
    return (struct spectrum){.bins = bins_make(size, lowering_is_complex(lowering), ascending),
                             .edge_gain = 1};
}
