#include <complex.h>

#include "kernels/ops/filtering.h"
#include "kernels/ops/framing.h"
#include "kernels/ops/integrate.h"
#include "kernels/stages/map.h"
#include "kernels/stages/reduce.h"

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

/* Every scale goes into the window as its square root, so the power is final when it is first formed. */
static int psd_lower(struct lowering *lowering)
{
    struct reach frames;
    struct coefficients window;
    int64_t average;
    int density, holds_peak;
    if (framing_read(lowering, MOST_FFT_SIZE, true, &frames) < 0 ||
        integrate_read_window(lowering, "average", &average) < 0 ||
        arg_choice(lowering, "op", (const char *const[]){"mean", "max", NULL}, &holds_peak) < 0 ||
        arg_choice(lowering, "scaling", (const char *const[]){"spectrum", "density", NULL}, &density) < 0 ||
        framing_window(lowering, frame_size(frames), &window) < 0 ||
        (density ? scale_for_density(lowering, &window) : framing_normalize(lowering, &window)) < 0)
        return lowering->error->code;

    struct spectrum spectrum = framing_spectrum(lowering, window.count, true);
    if (!lowering_is_complex(lowering)) {
        /* One-sided: each bin also carries the power of its mirror image, if it has one. */
        filtering_scale(&window, M_SQRT2);
        spectrum.edge_gain = (float)M_SQRT1_2;
    }
    if (framing_append_spectrum(lowering, frames, spectrum, &window) < 0 ||
        map_append_step(&lowering->program, (struct map_step){.code = MAP_POWER}) < 0)
        return lowering->error->code;
    signal_detect(&lowering->signal, density ? UNIT_DENSITY : UNIT_POWER);
    return average == 1 ? 0
                        : reduce_append(&lowering->program, holds_peak ? REDUCE_MAX : REDUCE_MEAN, average);
}

static const struct op_param psd_params[] = {
    {"size", "N", NULL, "items in a frame"},
    {"hop", "N", NULL, "items from one frame to the next; by default, half of size"},
    {"window", "WINDOW", "hann", WINDOW_HELP},
    {"average", "N|all", "all", "frames that make one row"},
    {"op", "mean|max", "mean", "average them, or hold the peak"},
    {"scaling", "density|spectrum", "density", "power in one hertz, or in one bin"},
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
