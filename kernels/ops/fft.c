#include <inttypes.h>

#include "kernels/ops/framing.h"
#include "kernels/stages/take.h"
#include "kernels/stages/transform.h"

/* Finds the argument axis, and starts a transform along it that leaves every index in its place. */
static struct axis *choose_axis(struct lowering *lowering, struct transform *transform)
{
    struct signal *signal = &lowering->signal;
    int index;
    if (arg_axis(lowering, "axis", &index) < 0)
        return NULL;
    struct axis *axis = &signal->axes[index];
    if (axis->length > MOST_FFT_SIZE) {
        error_format(lowering->error, -E2BIG,
                     "a transform of %" PRId64 " points is past the limit of %" PRId64, axis->length,
                     MOST_FFT_SIZE);
        return NULL;
    }
    struct bins all = bins_make(axis->length, true, false);
    *transform = (struct transform){.in = all, .out = all, .inner = (int)signal_stride(signal, index)};
    signal->unit = UNIT_AMPLITUDE;
    lowering->made_axis = index;
    return axis;
}

static int fft_of_frames(struct lowering *lowering, bool ascending)
{
    struct reach frames;
    struct coefficients window;
    int64_t points;
    if (arg_refuse_with(lowering, "axis", "size") < 0 ||
        framing_read(lowering, MOST_FFT_SIZE, false, &frames) < 0 ||
        arg_count_or(lowering, "nfft", MOST_FFT_SIZE, frame_size(frames), &points) < 0)
        return -EINVAL;
    bool windowed = arg_given(lowering, "window") || points != frame_size(frames);
    if (windowed && framing_window(lowering, frame_size(frames), &window) < 0)
        return lowering->error->code;
    /* As in NumPy, fewer points leave out the end of each frame. */
    for (int64_t i = points; i < frame_size(frames) && !program_is_draft(&lowering->program); i++)
        window.values[i] = 0;
    return framing_append_spectrum(lowering, frames, framing_spectrum(lowering, points, ascending),
                                   windowed ? &window : NULL);
}

/* Pads or cuts the argument axis to the argument nfft. So too its window, which is read for the old length.
 */
static int fit_axis(struct lowering *lowering, struct coefficients *window)
{
    int index;
    int64_t points;
    if (arg_axis(lowering, "axis", &index) < 0)
        return -EINVAL;
    struct axis *axis = &lowering->signal.axes[index];
    int64_t length = axis->length;
    if (arg_count_or(lowering, "nfft", MOST_FFT_SIZE, length, &points) < 0 ||
        (window && length <= MOST_FFT_SIZE && framing_window(lowering, length, window) < 0))
        return lowering->error->code;
    if (points == length)
        return 0;
    if (window && length > MOST_FFT_SIZE)
        return error_set(lowering->error, -E2BIG, "a window is past the limit of %" PRId64 " values",
                         MOST_FFT_SIZE);
    if (window) {
        struct coefficients whole = *window;
        if (program_coefficients(&lowering->program, points, window) < 0)
            return lowering->error->code;
        memcpy(window->values, whole.values, (size_t)min64(length, points) * sizeof *whole.values);
    }
    int32_t *indices =
        take_append(&lowering->program, length, signal_stride(&lowering->signal, index), points);
    if (!indices)
        return lowering->error->code;
    for (int32_t i = 0; i < points; i++)
        indices[i] = i < length ? i : TAKE_ZERO;
    /* What described the old length's indices does not fit the new. */
    if (axis->label.is_listed)
        axis->label.unit = AXIS_INDEX;
    axis->label.is_listed = axis->label.is_spectrum = axis->label.is_band = axis->label.is_shift = false;
    axis->label.of_real = false;
    axis->length = points;
    return 0;
}

static int fft_lower(struct lowering *lowering)
{
    bool ascending, windowed = arg_given(lowering, "window");
    if (arg_flag(lowering, "shift", &ascending) < 0)
        return -EINVAL;
    if (arg_given(lowering, "size"))
        return fft_of_frames(lowering, ascending);
    if (lowering->signal.rank == 0)
        return lowering_fail(lowering, "size=N is missing, and the input has no axis to transform");

    struct transform transform;
    struct coefficients window;
    struct axis *axis =
        fit_axis(lowering, windowed ? &window : NULL) < 0 ? NULL : choose_axis(lowering, &transform);
    if (!axis)
        return lowering->error->code;
    transform.out = bins_make(axis->length, lowering_is_complex(lowering), ascending);
    *axis = axis_transformed(&lowering->signal, *axis, transform.out, !lowering_is_complex(lowering));
    return transform_append(&lowering->program, transform, windowed ? &window : NULL, false);
}

/* A one-sided spectrum stands for its mirror image too, which a later transform along another axis has moved.
 */
static int check_order(struct lowering *lowering)
{
    for (int i = lowering->signal.rank - 1; i >= 0; i--)
        if (lowering->signal.axes[i].label.follows_real)
            return lowering_fail(
                lowering, "transforms of a real signal are undone in reverse order; put 'ifft axis=%d' first",
                i);
    return 0;
}

static int ifft_lower(struct lowering *lowering)
{
    struct transform transform;
    struct axis *axis = choose_axis(lowering, &transform);
    if (!axis)
        return lowering->error->code;
    struct axis_label *label = &axis->label;
    bool real = label->is_spectrum && label->of_real;
    if (real && check_order(lowering) < 0)
        return -EINVAL;
    if (label->is_spectrum) {
        transform.in = label->bins;
        transform.out = bins_make(label->bins.size, true, false);
        *axis = axis_restored(*axis);
    } else {
        label->unit = AXIS_INDEX;
        label->step = 1;
        label->first = 0;
        label->is_listed = label->is_band = label->is_shift = label->follows_real = false;
    }
    transform.inverse = true;
    return transform_append(&lowering->program, transform, NULL, real);
}

static const struct op_param fft_params[] = {
    {"size", "N|SECONDS", NULL, "transform frames of this many items"},
    {"axis", "AXIS", NULL, "or: transform this axis; by default, the last"},
    {"window", "WINDOW", "boxcar", WINDOW_HELP},
    {"nfft", "N", NULL, "pad with zeros, or cut, to this many points"},
    {"shift", "true|false", "false", "put frequencies in ascending order"},
    NAME_PARAM("freq"),
    {0},
};

static const struct op_param ifft_params[] = {
    {"axis", "AXIS", NULL, "the axis to transform; by default, the last"},
    NAME_PARAM(NULL),
    {0},
};

const struct op op_fft = {
    .name = "fft",
    .summary = "Fourier transform of frames, or along an axis",
    .definition = "np.fft.fft(window * x), or rfft for real input",
    .example = "fft size=4096",
    .params = fft_params,
    .lower = fft_lower,
};

const struct op op_ifft = {
    .name = "ifft",
    .summary = "Undo the transform that made an axis",
    .definition = "np.fft.ifft(x), with ifftshift or as irfft where the forward transform calls for it",
    .example = "fft size=64 | ifft",
    .params = ifft_params,
    .lower = ifft_lower,
};
