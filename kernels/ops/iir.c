/* The recursive filters. Each runs as a FIR filter of its impulse response, cut where float32 could not tell,
 * so that it has a finite window like any other stage. */
#include <float.h>
#include <inttypes.h>

#include "kernels/design/butterworth.h"
#include "kernels/ops/filtering.h"
#include "kernels/stages/map.h"

#define TAIL_SHARE 0x1p-24
#define SOS_COLUMNS 6

static int refuse_length(struct lowering *lowering)
{
    return error_set(lowering->error, -E2BIG,
                     "its impulse response is past the limit of %" PRId64 " taps; decimate first", MOST_TAPS);
}

/* Drops the longest tail for which sum(abs(tail)) <= TAIL_SHARE * sum(abs(h)). */
static int cut_tail(struct lowering *lowering, struct coefficients *taps)
{
    double total = 0, tail = 0;
    for (int64_t k = 0; k < taps->count; k++)
        total += fabs(creal(taps->values[k]));
    if (!(total <= FLT_MAX))
        return lowering_fail(lowering, "the filter's gain is outside the range of float32");
    for (; taps->count > 1; taps->count--) {
        tail += fabs(creal(taps->values[taps->count - 1]));
        if (tail > TAIL_SHARE * total)
            break;
    }
    return 0;
}

/* A response that can be cut within the limit reaches its horizon well within twice that. */
static int impulse_response(struct lowering *lowering, const struct biquads *filter,
                            struct coefficients *taps)
{
    int64_t horizon = biquads_horizon(filter, 2 * MOST_TAPS);
    if (horizon < 0)
        return refuse_length(lowering);
    if (program_coefficients(&lowering->program, horizon, taps) < 0)
        return lowering->error->code;
    taps->values[0] = 1;
    biquads_apply(filter, taps->values, horizon);
    return cut_tail(lowering, taps);
}

/* convolve(h, h[::-1]). Up to its centre that is the filter's response to h[::-1], and it is symmetric. */
static int mirror(struct lowering *lowering, const struct biquads *filter, struct coefficients *taps)
{
    struct coefficients both;
    if (program_coefficients(&lowering->program, 2 * taps->count - 1, &both) < 0)
        return lowering->error->code;
    for (int64_t k = 0; k < taps->count; k++)
        both.values[k] = taps->values[taps->count - 1 - k];
    biquads_apply(filter, both.values, taps->count);
    for (int64_t k = taps->count; k < both.count; k++)
        both.values[k] = both.values[both.count - 1 - k];
    *taps = both;
    return 0;
}

static int append(struct lowering *lowering, const struct biquads *filter, bool zero_phase)
{
    struct coefficients taps;
    if (impulse_response(lowering, filter, &taps) < 0 || (zero_phase && mirror(lowering, filter, &taps) < 0))
        return lowering->error->code;
    return taps.count > MOST_TAPS ? refuse_length(lowering)
                                  : filtering_append(lowering, &taps, 1, 1, zero_phase ? taps.count / 2 : 0);
}

static int read_sections(struct lowering *lowering, struct biquads *filter)
{
    struct coefficients sos;
    struct shape shape;
    if (arg_refuse_with(lowering, "type", "sos") < 0 || arg_refuse_with(lowering, "order", "sos") < 0 ||
        arg_refuse_with(lowering, "cutoff", "sos") < 0 || arg_refuse_with(lowering, "q", "sos") < 0 ||
        arg_array(lowering, "sos", "", (int64_t)SOS_COLUMNS * MOST_BIQUADS, &sos, &shape) < 0)
        return lowering->error->code;
    if (sos.is_complex || sos.count % SOS_COLUMNS != 0 ||
        (shape.rank > 1 && shape.lengths[shape.rank - 1] != SOS_COLUMNS))
        return lowering_fail(lowering, "sos needs rows of six real values: b0, b1, b2, a0, a1, a2");

    filter->count = 0;
    for (const double complex *row = sos.values; row < sos.values + sos.count; row += SOS_COLUMNS) {
        if (row[3] != 1)
            return lowering_fail(lowering, "a0, the fourth value of each row of sos, must be 1");
        filter->sections[filter->count++] =
            (struct biquad){creal(row[0]), creal(row[1]), creal(row[2]), creal(row[4]), creal(row[5])};
    }
    double radius = biquads_radius(filter);
    if (radius >= 1)
        return lowering_fail(lowering, "the filter is unstable: it has a pole of magnitude %g", radius);
    return 0;
}

static int design_notch(struct lowering *lowering, struct biquads *filter)
{
    struct passband band;
    double quality;
    if (arg_given(lowering, "order"))
        return lowering_fail(lowering, "a notch has no order; give its cutoff and q");
    if (filtering_read_passband(lowering, FILTER_LOWPASS, 1, &band) < 0 ||
        arg_positive(lowering, "q", "", &quality) < 0)
        return lowering->error->code;
    if (band.low / quality >= 1)
        return lowering_fail(lowering, "the notch's width, cutoff/q, must be below half the rate");
    double gain = 1 / (1 + tan(M_PI * band.low / quality / 2)), middle = -2 * gain * cos(M_PI * band.low);
    *filter = (struct biquads){{{.b0 = gain, .b1 = middle, .b2 = gain, .a1 = middle, .a2 = 2 * gain - 1}}, 1};
    return 0;
}

static int design(struct lowering *lowering, struct biquads *filter)
{
    enum filter_type type;
    struct passband band;
    int64_t order;
    const char *kind;
    if (arg_text(lowering, "type", &kind) == 0 && strcmp(kind, "notch") == 0)
        return design_notch(lowering, filter);
    if (arg_given(lowering, "q"))
        return lowering_fail(lowering, "q needs type=notch");
    if (!arg_given(lowering, "order") && !arg_given(lowering, "cutoff"))
        return lowering_fail(lowering, "give sos=@FILE, or order=N and cutoff=HZ");
    if (filtering_read_type(lowering, &type) < 0 ||
        arg_count(lowering, "order", BUTTERWORTH_MOST_ORDER, &order) < 0 ||
        filtering_read_passband(lowering, type, 1, &band) < 0)
        return lowering->error->code;
    butterworth(band, (int)order, filter);
    return 0;
}

static int iir_lower(struct lowering *lowering)
{
    struct biquads filter;
    bool zero_phase;
    if (arg_flag(lowering, "zero_phase", &zero_phase) < 0 ||
        (arg_given(lowering, "sos") ? read_sections : design)(lowering, &filter) < 0)
        return lowering->error->code;
    return append(lowering, &filter, zero_phase);
}

static int deemphasis_lower(struct lowering *lowering)
{
    double tau_s, rate_hz;
    if (arg_positive(lowering, "tau", "s", &tau_s) < 0 || lowering_rate(lowering, &rate_hz) < 0)
        return -EINVAL;
    double pole = exp(-1 / (rate_hz * tau_s));
    return append(lowering, &(struct biquads){{{.b0 = 1 - pole, .a1 = -pole}}, 1}, false);
}

static int am_demod_lower(struct lowering *lowering)
{
    struct passband band;
    struct biquads filter;
    if (filtering_read_passband(lowering, FILTER_HIGHPASS, 1, &band) < 0 ||
        map_append_step(&lowering->program, (struct map_step){.code = MAP_MAGNITUDE}) < 0)
        return lowering->error->code;
    signal_detect(&lowering->signal, lowering->signal.unit);
    butterworth(band, 1, &filter);
    return append(lowering, &filter, false);
}

static const struct op_param iir_params[] = {
    {"sos", "VALUES", NULL, "second-order sections as SciPy gives them, a row of six each"},
    {"type", FILTER_TYPES "|notch", "lowpass",
     "or: design a Butterworth filter that passes this, or a notch"},
    {"order", "N", NULL, "its order; a band has twice as many poles"},
    {"cutoff", "HZ[,HZ]", NULL, "where it is 3 dB down, or the middle of the notch"},
    {"q", "NUMBER", NULL, "the notch's frequency over its width"},
    {"zero_phase", "true|false", "false", "filter forwards and backwards, which squares the gain"},
    EDGE_PARAM,
    {0},
};

const struct op op_iir = {
    .name = "iir",
    .summary = "Recursive filter, from given sections or a Butterworth design",
    .definition = "S.sosfilt(sos, x), with sos = S.butter(order, cutoff, type, fs=fs, output='sos')",
    .example = "iir type=bandpass order=4 cutoff=2k,4k",
    .params = iir_params,
    .lower = iir_lower,
};

static const struct op_param deemphasis_params[] = {
    {"tau", "SECONDS", NULL, "the time constant: for broadcast FM, 75us in the Americas and 50us in Europe"},
    {0},
};

const struct op op_deemphasis = {
    .name = "deemphasis",
    .summary = "Undo FM pre-emphasis: a low-pass filter of one pole",
    .definition = "S.lfilter([1-a], [1, -a], x), a = exp(-1/(fs*tau))",
    .example = "deemphasis tau=75u",
    .params = deemphasis_params,
    .lower = deemphasis_lower,
};

static const struct op_param am_demod_params[] = {
    {"cutoff", "HZ", "20", "of the high-pass filter that removes the carrier's level"},
    {0},
};

const struct op op_am_demod = {
    .name = "am_demod",
    .summary = "Demodulate AM: the envelope, less its mean",
    .definition = "S.sosfilt(S.butter(1, cutoff, 'highpass', fs=fs, output='sos'), abs(x))",
    .example = "decimate factor=20 | am_demod",
    .params = am_demod_params,
    .lower = am_demod_lower,
};
