#include "kernels/ops/resample.h"

#include <inttypes.h>

#include "kernels/ops/filtering.h"

#define MOST_FACTOR ((int64_t)1 << 22)

static int choose_taps(struct lowering *lowering, int64_t up, int64_t down, struct coefficients *taps)
{
    int64_t factor = max64(up, down);
    if (arg_given(lowering, "taps"))
        return filtering_refuse_design(lowering) < 0 ? -EINVAL
                                                     : arg_values(lowering, "taps", "", MOST_TAPS, taps);
    if (arg_given(lowering, "cutoff") || arg_given(lowering, "width"))
        return filtering_design(lowering, FILTER_LOWPASS, up, taps);
    if (arg_given(lowering, "atten"))
        return factor == 1 ? 0 : filtering_deepen_antialias(lowering, factor, taps);
    return factor == 1 ? 0 : filtering_antialias(lowering, 2 * factor * ANTIALIAS_SIDE + 1, factor, taps);
}

/* The filter that choose_taps() would design, in the input's items. */
static int choose_continuous(struct lowering *lowering, double change, struct kaiser_sinc *filter)
{
    double cutoff = fmin(change, 1) / 2, width = ANTIALIAS_WIDTH * cutoff, attenuation_db;
    bool is_designed = arg_given(lowering, "cutoff") || arg_given(lowering, "width");
    *filter = (struct kaiser_sinc){cutoff, ANTIALIAS_SIDE / fmin(change, 1), ANTIALIAS_BETA};
    if (is_designed) {
        struct passband band;
        double higher = fmax(change, 1);
        if (filtering_read_passband(lowering, FILTER_LOWPASS, higher, &band) < 0 ||
            arg_positive(lowering, "width", "Hz", &width) < 0)
            return lowering->error->code;
        cutoff = band.low * higher / 2;
        width /= ratio_to_double(lowering->signal.rate);
    }
    if (filtering_read_attenuation(lowering, &attenuation_db) < 0)
        return -EINVAL;
    if (is_designed || arg_given(lowering, "atten"))
        *filter = kaiser_sinc_design(cutoff, width, attenuation_db);
    return 0;
}

/* Whether a filter at the upsampled rate stays within the limits. If the arguments are wrong, either way will
 * say so. */
static bool fits_taps(struct lowering *lowering, struct ratio change)
{
    struct kaiser_sinc filter;
    return change.numerator <= MOST_FACTOR && change.denominator <= MOST_FACTOR &&
           (arg_given(lowering, "taps") || change.numerator == 1 ||
            choose_continuous(lowering, ratio_to_double(change), &filter) < 0 ||
            2 * filter.half_length * (double)change.numerator + 2 < (double)MOST_TAPS);
}

int resample_append_continuous(struct lowering *lowering, struct kaiser_sinc filter, struct ratio change,
                               int64_t lead)
{
    struct ratio near = ratio_within(change, interpolate_most_term(filter));
    if (near.numerator == 0 || near.denominator == 0)
        return error_set(lowering->error, -E2BIG,
                         "a ratio of %g is past the limit; change the rate in several steps",
                         ratio_to_double(change));
    return interpolate_append(&lowering->program, filter, (int64_t)near.denominator, (int64_t)near.numerator,
                              lead);
}

static int interpolate(struct lowering *lowering, struct ratio change)
{
    struct kaiser_sinc filter;
    if (arg_given(lowering, "taps"))
        return error_set(lowering->error, -E2BIG,
                         "with taps, the ratio %.0f/%.0f is past the limit of %" PRId64
                         " for each; round the rate",
                         (double)change.numerator, (double)change.denominator, MOST_FACTOR);
    if (choose_continuous(lowering, ratio_to_double(change), &filter) < 0 ||
        resample_append_continuous(lowering, filter, change, 0) < 0)
        return lowering->error->code;
    return filtering_apply_edge(lowering);
}

static int resample(struct lowering *lowering, struct ratio change)
{
    if (!fits_taps(lowering, change))
        return interpolate(lowering, change);
    int64_t up = (int64_t)change.numerator, down = (int64_t)change.denominator;
    struct coefficients taps = {0};
    int status = choose_taps(lowering, up, down, &taps);
    if (status < 0 || taps.count == 0)
        return status;
    filtering_scale(&taps, (double)up);
    return filtering_append(lowering, &taps, up, down, (taps.count - 1) / 2);
}

static int resample_lower(struct lowering *lowering)
{
    struct ratio change;
    int64_t up, down;
    double rate_hz;
    if (arg_given(lowering, "rate")) {
        if (arg_refuse_with(lowering, "up", "rate") < 0 || arg_refuse_with(lowering, "down", "rate") < 0 ||
            arg_positive(lowering, "rate", "Hz", &rate_hz) < 0 ||
            lowering_fraction_of_rate(lowering, rate_hz, &change) < 0 ||
            lowering_exact(lowering, rate_hz, "Hz", &lowering->made_rate) < 0)
            return -EINVAL;
        return resample(lowering, change);
    }
    if (!arg_given(lowering, "up") && !arg_given(lowering, "down"))
        return lowering_fail(lowering, "give rate=HZ, or up=N and down=N");
    if (arg_count(lowering, "up", INT32_MAX, &up) < 0 || arg_count(lowering, "down", INT32_MAX, &down) < 0)
        return -EINVAL;
    return resample(lowering, ratio_make(up, down));
}

static int decimate_lower(struct lowering *lowering)
{
    int64_t factor;
    if (arg_count(lowering, "factor", MOST_FACTOR, &factor) < 0)
        return -EINVAL;
    return resample(lowering, ratio_make(1, factor));
}

#define FILTER_PARAMS                                                                                        \
    {"taps", "VALUES", NULL, "the filter to use instead, at the upsampled rate"},                            \
        {"cutoff", "HZ", NULL, "design the filter as `fir` does, with this cutoff"},                         \
        {"width", "HZ", NULL, "and this transition"},                                                        \
        {"atten", "DB", "60", "and this attenuation, which may also stand alone"}, EDGE_PARAM,

static const struct op_param resample_params[] = {
    {"rate", "HZ", NULL, "the new sample rate"},
    {"up", "N", "1", "or: multiply the rate by this"},
    {"down", "N", "1", "and divide it by this"},
    FILTER_PARAMS{0},
};

static const struct op_param decimate_params[] = {
    {"factor", "N", NULL, "divide the rate by this"},
    FILTER_PARAMS{0},
};

const struct op op_resample = {
    .name = "resample",
    .summary = "Change the sample rate by any ratio",
    .definition = "S.resample_poly(x, up, down)",
    .example = "resample rate=48k",
    .params = resample_params,
    .lower = resample_lower,
};

const struct op op_decimate = {
    .name = "decimate",
    .summary = "Low-pass filter, then keep one item in every `factor`",
    .definition = "S.resample_poly(x, 1, factor)",
    .example = "decimate factor=10",
    .params = decimate_params,
    .lower = decimate_lower,
};
