#include <complex.h>
#include <inttypes.h>

#include "base/quantity.h"
#include "kernels/lowering/op.h"
#include "kernels/stages/matrix.h"

#define MOST_BANDS 4096

/* Slaney's scale is linear up to a knee, and from there takes 27 mels to rise by a factor of 6.4. */
#define KNEE_HZ 1000.0
#define KNEE_MEL 15.0
#define LOG_STEP (log(6.4) / 27)

static double mel_of(double hz)
{
    return hz < KNEE_HZ ? hz * KNEE_MEL / KNEE_HZ : KNEE_MEL + log(hz / KNEE_HZ) / LOG_STEP;
}

static double hertz_of(double mel)
{
    return mel < KNEE_MEL ? mel * KNEE_HZ / KNEE_MEL : KNEE_HZ * exp((mel - KNEE_MEL) * LOG_STEP);
}

/* Band b rises from corner b to corner b + 1 and falls to corner b + 2. They are evenly spaced in mels. */
static int find_corners(struct lowering *lowering, double nyquist_hz, struct coefficients *corners)
{
    double low_hz, high_hz = nyquist_hz;
    if (arg_number(lowering, "fmin", "Hz", &low_hz) < 0 ||
        (arg_given(lowering, "fmax") && arg_positive(lowering, "fmax", "Hz", &high_hz) < 0))
        return -EINVAL;
    if (high_hz > nyquist_hz * (1 + 1e-12))
        return lowering_fail(lowering, "fmax is past %s, half the rate before the transform",
                             quantity_text(nyquist_hz, "Hz").text);
    if (low_hz < 0 || low_hz >= high_hz)
        return lowering_fail(lowering, "fmin must be from 0 to below %s", quantity_text(high_hz, "Hz").text);

    double low = mel_of(low_hz), step = (mel_of(high_hz) - low) / (double)(corners->count - 1);
    for (int64_t i = 0; i < corners->count; i++) {
        corners->values[i] = hertz_of(low + (double)i * step);
        if (i > 0 && creal(corners->values[i] - corners->values[i - 1]) < 1e-12 * nyquist_hz)
            return lowering_fail(lowering, "fmin and fmax are too close to hold the bands");
    }
    return 0;
}

/* A triangle of unit area. Returns whether any bin lies within it. */
static bool weigh_band(const double complex *corners, const struct axis *axis, double complex *weights)
{
    double low = creal(corners[0]), centre = creal(corners[1]), high = creal(corners[2]);
    bool has_bin = false;
    for (int64_t k = 0; k < axis->length; k++) {
        double hz = (double)k * axis->label.step;
        if (hz > low && hz < high)
            weights[k] = fmin((hz - low) / (centre - low), (high - hz) / (high - centre)) * 2 / (high - low);
        has_bin |= hz > low && hz < high;
    }
    return has_bin;
}

/* The index of the axis to use, if mels can be made of it. */
static int find_spectrum(struct lowering *lowering)
{
    int index = signal_axis_named(&lowering->signal, "freq");
    if (arg_given(lowering, "axis") && arg_axis(lowering, "axis", &index) < 0)
        return -EINVAL;
    if (index < 0)
        return lowering_fail(lowering,
                             "its input has no axis 'freq'; put 'stft' and 'power' first, or give axis=");
    const struct axis *axis = &lowering->signal.axes[index];
    if (!axis->label.is_spectrum || !axis->label.of_real || axis->length != axis->label.bins.count)
        return lowering_fail(lowering, "the axis '%s' must be the whole one-sided spectrum of a real signal",
                             axis->label.name);
    if (axis->label.unit != AXIS_HERTZ)
        return lowering_fail(
            lowering, "the axis '%s' is not in hertz; it must come from time, at a known rate (--rate)",
            axis->label.name);
    return index;
}

static int mel_lower(struct lowering *lowering)
{
    struct signal *signal = &lowering->signal;
    int64_t bands;
    int index = find_spectrum(lowering);
    if (index < 0 || arg_count(lowering, "bands", MOST_BANDS, &bands) < 0)
        return -EINVAL;
    const struct axis *axis = &signal->axes[index];
    if (bands * axis->length > MOST_MIX_WEIGHTS)
        return error_set(lowering->error, -E2BIG,
                         "%" PRId64 " bands of %" PRId64 " bins are past the limit of %" PRId64 " weights",
                         bands, axis->length, MOST_MIX_WEIGHTS);

    struct coefficients corners, weights;
    if (program_coefficients(&lowering->program, bands + 2, &corners) < 0 ||
        find_corners(lowering, axis->label.step * axis->label.bins.size / 2, &corners) < 0 ||
        program_coefficients(&lowering->program, bands * axis->length, &weights) < 0)
        return lowering->error->code;
    int empty = 0;
    for (int64_t b = 0; b < bands; b++)
        empty += !weigh_band(corners.values + b, axis, weights.values + b * axis->length);
    if (empty)
        lowering_warn(
            lowering,
            "%d of its bands lie between two bins, and are always 0; use fewer bands, or a larger size",
            empty);
    struct mixing mixing = {.in = {(int)axis->length, (int)signal_stride(signal, index)},
                            .outputs = (int)bands,
                            .sets = 1,
                            .set_stride = 1};

    /* The new axis is added in the old one's place, and those after it stay. */
    struct coefficients centres = {.values = corners.values + 1, .count = bands};
    int rank = signal->rank;
    signal->rank = index;
    int status = lowering_add_listed_axis(lowering, "mel", AXIS_HERTZ, &centres);
    signal->rank = rank;
    return status < 0 ? status : mix_append(&lowering->program, mixing, &weights);
}

static const struct op_param mel_params[] = {
    {"bands", "N", NULL, "triangular bands, evenly spaced on Slaney's mel scale"},
    {"fmin", "HZ", "0", "where the first band starts"},
    {"fmax", "HZ", NULL, "where the last ends; by default, half the rate before the transform"},
    {"axis", "AXIS", "freq", "the spectrum to use"},
    NAME_PARAM("mel"),
    {0},
};

const struct op op_mel = {
    .name = "mel",
    .summary = "Mel bands from a one-sided spectrum",
    .definition =
        "mix weights=librosa.filters.mel(sr=fs, n_fft=size, n_mels=bands, fmin=fmin, fmax=fmax) axis=freq",
    .example = "real | stft size=400 hop=160 | power | mel bands=40",
    .params = mel_params,
    .lower = mel_lower,
};
