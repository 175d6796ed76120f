#include <complex.h>

#include "kernels/ops/filtering.h"
#include "kernels/ops/framing.h"
#include "kernels/ops/statistics.h"
#include "kernels/stages/map.h"

static int scale_for_density(struct lowering *lowering, struct coefficients *window)
{
    double rate_hz, energy = 0;
    if (lowering_rate(lowering, &rate_hz) < 0) {
        error_append(lowering->error, ", or write scaling=spectrum");
        return -EINVAL;
    }
    for (int64_t i = 0; i < window->count; i++)
        energy += creal(window->values[i]) * creal(window->values[i]);
    if (energy == 0)
        return lowering_fail(lowering, "the window is all zeros");
    filtering_scale(window, 1 / sqrt(rate_hz * energy));
    return 0;
}

/* The median of so many powers of noise is this share of their mean. SciPy divides by it. */
static double median_bias(int64_t count)
{
    double bias = 1;
    for (int64_t i = 2; i < count; i += 2)
        bias += 1 / (double)(i + 1) - 1 / (double)i;
    return bias;
}

/* Every scale goes into the window as its square root, so the power is final when it is first formed. */
static int psd_lower(struct lowering *lowering)
{
    static const enum statistic statistics[] = {STATISTIC_MEAN, STATISTIC_MAX, STATISTIC_MEDIAN};
    struct reach frames;
    struct coefficients window;
    int64_t average, points;
    int density, op;
    if (framing_read(lowering, MOST_FFT_SIZE, true, &frames) < 0 ||
        framing_read_points(lowering, frame_size(frames), &points) < 0 ||
        statistics_read_window(lowering, "average", frames.step, &average) < 0 ||
        arg_choice(lowering, "op", (const char *const[]){"mean", "max", "median", NULL}, &op) < 0 ||
        arg_choice(lowering, "scaling", (const char *const[]){"spectrum", "density", NULL}, &density) < 0 ||
        framing_window(lowering, frame_size(frames), &window) < 0 ||
        (density ? scale_for_density(lowering, &window) : framing_normalize(lowering, &window)) < 0)
        return lowering->error->code;

    if (statistics[op] == STATISTIC_MEDIAN)
        filtering_scale(&window, 1 / sqrt(median_bias(min64(average, MOST_MEDIAN))));

    struct spectrum spectrum = framing_spectrum(lowering, points, true);
    if (!lowering_is_complex(lowering)) {
        /* One-sided: each bin also carries the power of its mirror image, if it has one. */
        filtering_scale(&window, M_SQRT2);
        spectrum.edge_gain = (float)M_SQRT1_2;
    }
    if (framing_append_spectrum(lowering, frames, spectrum, &window) < 0 ||
        map_append_step(&lowering->program, (struct map_step){.code = MAP_POWER}) < 0)
        return lowering->error->code;
    signal_detect(&lowering->signal, density ? UNIT_DENSITY : UNIT_POWER);
    return average == 1 ? 0 : statistics_over_time(lowering, statistics[op], "average", average);
}

static const struct op_param psd_params[] = {
    {"size", "N|SECONDS", NULL, "items in a frame"},
    {"hop", "N|SECONDS", NULL, "items from one frame to the next; by default, half of size"},
    {"window", "WINDOW", "hann", WINDOW_HELP},
    {"average", "N|SECONDS|all", "all", "frames that make one row"},
    {"op", "mean|max|median", "mean", "average them, hold the peak, or pass over outliers"},
    {"scaling", "density|spectrum", "density", "power in one hertz, or in one bin"},
    DETREND_PARAM,
    NFFT_PARAM,
    NAME_PARAM("freq"),
    {0},
};

const struct op op_psd = {
    .name = "psd",
    .summary = "Power spectrum by Welch's method, in ascending frequency",
    .definition = "S.welch(x, fs, nperseg=size, noverlap=size-hop, detrend=False) for each row",
    .example = "psd size=1024 average=100",
    .params = psd_params,
    .lower = psd_lower,
};
