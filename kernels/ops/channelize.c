#include "kernels/ops/filtering.h"
#include "kernels/ops/framing.h"

static int choose_taps(struct lowering *lowering, int64_t size, int64_t hop, struct coefficients *taps)
{
    int64_t depth;
    if (arg_refuse_with(lowering, "depth", "taps") < 0 || arg_count(lowering, "depth", MOST_TAPS, &depth) < 0)
        return -EINVAL;
    if (arg_given(lowering, "taps"))
        return arg_values(lowering, "taps", "", MOST_TAPS, taps);
    if (hop == 1)
        return lowering_fail(lowering, "with a hop of 1 there is no default filter; give taps=VALUES");
    return filtering_antialias(lowering, depth * size + 1, hop, taps);
}

/* Channel k is sum_n h[m*hop + centre - n] x[n] exp(-2j pi k n / size): an anchored spectrum whose weights
 * are the taps reversed. */
static int channelize_lower(struct lowering *lowering)
{
    struct coefficients taps;
    int64_t size, hop;
    if (arg_count(lowering, "size", MOST_FFT_SIZE, &size) < 0 ||
        arg_count_or(lowering, "hop", MOST_HOP, size, &hop) < 0 ||
        choose_taps(lowering, size, hop, &taps) < 0)
        return lowering->error->code;
    filtering_reverse(&taps);

    int64_t centre = (taps.count - 1) / 2;
    struct reach frames = {.step = hop,
                           .per = 1,
                           .first = centre - (taps.count - 1),
                           .last = centre,
                           .grid = 1,
                           .bias = hop - 1};
    struct spectrum spectrum = framing_spectrum(lowering, size, true);
    spectrum.anchored = true;
    return framing_append_spectrum(lowering, frames, spectrum, &taps);
}

static const struct op_param channelize_params[] = {
    {"size", "N", NULL, "channels across the sample rate"},
    {"depth", "N", "20", "taps for each channel"},
    {"hop", "N", NULL, "the decimation; by default, size"},
    {"taps", "VALUES", NULL, "the prototype filter to use instead"},
    NAME_PARAM("freq"),
    {0},
};

const struct op op_channelize = {
    .name = "channelize",
    .summary = "Polyphase filter bank: equal channels, in ascending frequency",
    .definition = "channel k is S.resample_poly(x * exp(-2j*pi*k*n/size), 1, hop, window=taps)",
    .example = "channelize size=64 depth=8",
    .params = channelize_params,
    .lower = channelize_lower,
};
