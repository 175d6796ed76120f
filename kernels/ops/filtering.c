#include "kernels/ops/filtering.h"

#include <inttypes.h>

#include "base/quantity.h"
#include "kernels/design/firwin.h"
#include "kernels/stages/convolve/convolve.h"
#include "kernels/stages/polyphase/polyphase.h"

/* Multiplications for each sample at the upsampled rate, above which FFTs are cheaper. */
#define MOST_DIRECT_TAPS 48
#define LEAST_ATTENUATION_DB 8
#define MOST_ATTENUATION_DB 300

int filtering_append(struct lowering *lowering, const struct coefficients *taps, int64_t up, int64_t down,
                     int64_t offset)
{
    struct program *program = &lowering->program;
    if (taps->count <= MOST_DIRECT_TAPS * up * down)
        return polyphase_append(program, taps, up, down, offset);

    /* A single tap stuffs zeros on the way up and drops samples on the way down. */
    struct coefficients one = {.values = &(double complex){1}, .count = 1};
    double rate_hz = ratio_to_double(lowering->signal.rate) * (double)up;
    if ((up > 1 && polyphase_append(program, &one, up, 1, 0) < 0) ||
        convolve_append(program, taps, offset, rate_hz) < 0)
        return lowering->error->code;
    return down > 1 ? polyphase_append(program, &one, 1, down, 0) : 0;
}

static int allocate_taps(struct lowering *lowering, double count, const char *advice,
                         struct coefficients *taps)
{
    if (count > (double)MOST_TAPS)
        return error_set(lowering->error, -E2BIG,
                         "its filter of %.0f taps is past the limit of %" PRId64 "; %s", count, MOST_TAPS,
                         advice);
    return program_coefficients(&lowering->program, (int64_t)count, taps);
}

static int read_bands(struct lowering *lowering, enum filter_type type, double nyquist_hz,
                      struct bands *bands)
{
    struct coefficients cutoff;
    int64_t needed = type == FILTER_BANDPASS || type == FILTER_BANDSTOP ? 2 : 1;
    if (arg_values(lowering, "cutoff", "Hz", MOST_TAPS, &cutoff) < 0)
        return lowering->error->code;
    if (cutoff.count != needed || cutoff.is_complex)
        return lowering_fail(lowering, needed == 2
                                           ? "a band needs cutoff=LOW,HIGH"
                                           : "cutoff takes one frequency, or two with type=bandpass or "
                                             "type=bandstop in fir");
    double low = creal(cutoff.values[0]) / nyquist_hz, high = creal(cutoff.values[needed - 1]) / nyquist_hz;
    if (needed == 2 && low >= high)
        return lowering_fail(lowering, "the two cutoffs must ascend");
    if (low <= 0 || high >= 1)
        return lowering_fail(lowering, "cutoff must lie above 0 and below half the rate, %s",
                             quantity_text(nyquist_hz, "Hz").text);
    const struct bands by_type[] = {[FILTER_LOWPASS] = {{{0, low}}, 1},
                                    [FILTER_HIGHPASS] = {{{low, 1}}, 1},
                                    [FILTER_BANDPASS] = {{{low, high}}, 1},
                                    [FILTER_BANDSTOP] = {{{0, low}, {high, 1}}, 2}};
    *bands = by_type[type];
    return 0;
}

int filtering_design(struct lowering *lowering, enum filter_type type, int64_t up, struct coefficients *taps)
{
    struct bands bands = {0};
    double rate_hz, width_hz, attenuation_db;
    if (lowering_rate(lowering, &rate_hz) < 0)
        return -EINVAL;
    double nyquist_hz = rate_hz * (double)up / 2;
    if (read_bands(lowering, type, nyquist_hz, &bands) < 0 ||
        arg_positive(lowering, "width", "Hz", &width_hz) < 0 ||
        arg_number(lowering, "atten", "dB", &attenuation_db) < 0)
        return -EINVAL;
    if (attenuation_db < LEAST_ATTENUATION_DB || attenuation_db > MOST_ATTENUATION_DB)
        return lowering_fail(lowering, "atten must be from %d to %d dB", LEAST_ATTENUATION_DB,
                             MOST_ATTENUATION_DB);

    double odd_count = 2 * floor(firwin_length(attenuation_db, width_hz / nyquist_hz) / 2) + 1;
    if (allocate_taps(lowering, odd_count, "widen the transition, or decimate first", taps) < 0)
        return lowering->error->code;
    firwin(bands, firwin_beta(attenuation_db), taps->values, taps->count);
    return 0;
}

int filtering_given_taps(struct lowering *lowering, struct coefficients *taps)
{
    if (arg_refuse_with(lowering, "cutoff", "taps") < 0 || arg_refuse_with(lowering, "width", "taps") < 0 ||
        arg_refuse_with(lowering, "atten", "taps") < 0)
        return -EINVAL;
    return arg_values(lowering, "taps", "", MOST_TAPS, taps);
}

int filtering_antialias(struct lowering *lowering, int64_t count, int64_t factor, struct coefficients *taps)
{
    if (allocate_taps(lowering, (double)count, "use smaller factors, in several stages", taps) < 0)
        return lowering->error->code;
    firwin(bands_lowpass(1 / (double)factor), 5, taps->values, count);
    return 0;
}

void filtering_reverse(struct coefficients *taps)
{
    for (int64_t low = 0, high = taps->count - 1; low < high; low++, high--) {
        double complex held = taps->values[low];
        taps->values[low] = taps->values[high];
        taps->values[high] = held;
    }
}

void filtering_scale(struct coefficients *taps, double factor)
{
    for (int64_t k = 0; k < taps->count; k++)
        taps->values[k] *= factor;
}
