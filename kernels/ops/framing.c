#include "kernels/ops/framing.h"

#include <inttypes.h>

#include "kernels/design/window.h"
#include "kernels/ops/composite.h"
#include "kernels/ops/filtering.h"
#include "kernels/stages/overlap.h"

int framing_read(struct lowering *lowering, int64_t most_size, bool overlapped, struct reach *frames)
{
    int64_t size;
    bool centred = false;
    if (arg_span(lowering, "size", 1, 1, most_size, &size) < 0)
        return -EINVAL;
    int64_t hop = overlapped ? size - size / 2 : size;
    if ((arg_given(lowering, "hop") && arg_span(lowering, "hop", 1, 1, MOST_HOP, &hop) < 0) ||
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

int framing_sum(struct lowering *lowering, const struct coefficients *window, double *sum)
{
    double size = 0;
    *sum = 0;
    for (int64_t i = 0; i < window->count; i++) {
        *sum += creal(window->values[i]);
        size += fabs(creal(window->values[i]));
    }
    if (fabs(*sum) <= 1e-12 * size)
        return lowering_fail(lowering, "the window sums to 0, so it cannot be scaled by its sum");
    return 0;
}

int framing_normalize(struct lowering *lowering, struct coefficients *window)
{
    double sum;
    if (framing_sum(lowering, window, &sum) < 0)
        return -EINVAL;
    filtering_scale(window, 1 / sum);
    return 0;
}

int framing_read_points(struct lowering *lowering, int64_t size, int64_t *points)
{
    if (arg_count_or(lowering, "nfft", MOST_FFT_SIZE, size, points) < 0)
        return -EINVAL;
    return *points >= size ? 0 : lowering_fail(lowering, "nfft must be at least size, %" PRId64, size);
}

/* Takes the mean out of each frame, and perhaps its slope. Its first item is taken out before that, so that a
 * large offset costs no accuracy. */
static int remove_trends(struct lowering *lowering, int64_t size, bool is_linear)
{
    const struct axis axes[] = {{{"cell", AXIS_INDEX, 1}, lowering->program.item.cells / size},
                                {{"k", AXIS_INDEX, 1}, size}};
    double middle = (double)(size - 1) / 2, variance = ((double)size * (double)size - 1) / 12;
    if (!is_linear || size == 1)
        return composite_lower_as(lowering, axes, 2,
                                  "first = select index=0; rest = expr x - first;"
                                  "mean = rest | reduce; rest | expr x - mean");
    return composite_lower_as(lowering, axes, 2,
                              "first = select index=0; rest = expr x - first; mean = rest | reduce;"
                              "slope = rest | expr (x - mean) * ((k - %.17g) / %.17g) | reduce;"
                              "rest | expr x - mean - slope * (k - %.17g)",
                              middle, variance, middle);
}

/* Reads the argument detrend. If there is work for it, the signal becomes its frames, end to end. */
static int detrend(struct lowering *lowering, struct reach *frames)
{
    enum {
        NONE,
        CONSTANT,
        LINEAR
    };
    int trend = NONE, size = (int)frame_size(*frames);
    if (arg_given(lowering, "detrend") &&
        arg_choice(lowering, "detrend", (const char *const[]){"none", "constant", "linear", NULL}, &trend) <
            0)
        return -EINVAL;
    if (trend == NONE)
        return 0;
    if (frame_append(&lowering->program, *frames) < 0 || remove_trends(lowering, size, trend == LINEAR) < 0)
        return lowering->error->code;
    *frames = frame_reach(size, size, 0);
    return overlap_append(&lowering->program, (struct overlap){size, size, .length = size, .inner = 1}, NULL);
}

int framing_append_spectrum(struct lowering *lowering, struct reach frames, struct spectrum spectrum,
                            const struct coefficients *weights)
{
    struct axis time = axis_of_time(&lowering->signal, "frame", spectrum.bins.size);
    struct axis frequency =
        axis_transformed(&lowering->signal, time, spectrum.bins, !lowering_is_complex(lowering));
    if (detrend(lowering, &frames) < 0 || lowering_add_axis(lowering, frequency) < 0)
        return lowering->error->code;
    lowering->signal.unit = UNIT_AMPLITUDE;
    return spectrum_append(&lowering->program, frames, spectrum, weights);
}

struct spectrum framing_spectrum(const struct lowering *lowering, int64_t size, bool ascending)
{
    return (struct spectrum){.bins = bins_make(size, lowering_is_complex(lowering), ascending),
                             .edge_gain = 1};
}
