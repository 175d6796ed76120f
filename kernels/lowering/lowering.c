/* What operators ask of the signal as they lower themselves. */
#include "kernels/lowering/lowering.h"

#include <complex.h>
#include <stdarg.h>

#include "base/quantity.h"
#include "kernels/stages/map.h"

#define MOST_LISTED_SLICE (1 << 20)
#define MOST_WARNING_BYTES 4096 /* more would only repeat themselves */

void lowering_warn(struct lowering *lowering, const char *format, ...)
{
    struct error warning;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(warning.text, sizeof warning.text, format, arguments);
    va_end(arguments);
    chain_blame(lowering->clause->line, "operator", lowering->program.owner, lowering->clause->quoted,
                &warning);
    if (ftell(lowering->warnings) < MOST_WARNING_BYTES)
        fprintf(lowering->warnings, "%s\n", warning.text);
}

int lowering_rate(struct lowering *lowering, double *rate_hz)
{
    if (!signal_has_rate(&lowering->signal))
        return lowering_fail(lowering, "it needs the sample rate, and none is known; give one (--rate)");
    *rate_hz = ratio_to_double(lowering->signal.rate);
    return 0;
}

int lowering_need_real(struct lowering *lowering, const char *what)
{
    if (lowering_is_complex(lowering))
        return lowering_fail(lowering, "complex values have no %s; put 'magnitude' or 'power' first", what);
    return 0;
}

int lowering_need_unit(struct lowering *lowering, const char *what)
{
    if (lowering->signal.unit == UNIT_UNKNOWN)
        return lowering_fail(lowering,
                             "the unit of a formula's result is not known, so neither is %s; put 'label "
                             "unit=power' or 'label unit=amplitude' first",
                             what);
    return 0;
}

int lowering_fraction_of_rate(struct lowering *lowering, double hz, struct ratio *fraction)
{
    double rate_hz;
    if (lowering_rate(lowering, &rate_hz) < 0)
        return -EINVAL;
    if (!ratio_from_double(hz, fraction) || !ratio_divide(*fraction, lowering->signal.rate, fraction))
        return lowering_fail(lowering, "%g Hz is too far from the rate of %s to be kept exact", hz,
                             quantity_text(rate_hz, "Hz").text);
    return 0;
}

int lowering_exact(struct lowering *lowering, double value, const char *unit, struct ratio *exact)
{
    return ratio_from_double(value, exact)
               ? 0
               : lowering_fail(lowering, "%g %s cannot be kept exact", value, unit);
}

int lowering_oscillator(struct lowering *lowering, struct ratio hz, struct ratio rate,
                        struct oscillator *oscillator)
{
    struct ratio turns;
    uint32_t digits[3];
    if (!ratio_divide(hz, rate, &turns))
        return lowering_fail(lowering, "%g Hz is too far from the rate of %s to be kept exact",
                             ratio_to_double(hz), quantity_text(ratio_to_double(rate), "Hz").text);
    ratio_fraction_digits(turns, digits, 3);
    *oscillator = (struct oscillator){digits[0], digits[1], digits[2]};
    return 0;
}

int lowering_add_axis(struct lowering *lowering, struct axis axis)
{
    lowering->made_axis = lowering->signal.rank;
    return signal_add_axis(&lowering->signal, axis, lowering->error);
}

int lowering_add_listed_axis(struct lowering *lowering, const char *name, enum axis_unit unit,
                             const struct coefficients *values)
{
    struct axis axis = {.label.unit = unit, .length = values->count};
    snprintf(axis.label.name, sizeof axis.label.name, "%s", name);
    double *listed = listing_add(lowering->listing, &axis.label, axis.length, lowering->error);
    if (!listed)
        return -ENOMEM;
    for (int64_t i = 0; i < values->count; i++)
        listed[i] = creal(values->values[i]);
    return lowering_add_axis(lowering, axis);
}

static void cut_axis(struct axis *axis, int64_t length)
{
    axis->label.is_band = axis_is_frequency(axis);
    axis->label.is_spectrum = axis->label.of_real = false;
    axis->length = length;
}

int lowering_pick_from_axis(struct lowering *lowering, struct axis *axis, const int32_t *kept, int64_t count)
{
    struct axis whole = *axis;
    cut_axis(axis, count);
    double *listed = listing_add(lowering->listing, &axis->label, count, lowering->error);
    if (!listed)
        return -ENOMEM;
    for (int64_t i = 0; i < count; i++)
        listed[i] = listing_coordinate(lowering->listing, &whole, kept[i]);
    return 0;
}

int lowering_slice_axis(struct lowering *lowering, struct axis *axis, struct range kept)
{
    struct axis whole = *axis;
    int64_t first, wrap;
    axis_numbering(&whole, &first, &wrap);
    cut_axis(axis, range_count(kept));
    if (whole.label.is_listed) {
        axis->label.listed_from += kept.first;
        return 0;
    }
    if (kept.end <= wrap || kept.first >= wrap) {
        axis->label.first = first + kept.first - (kept.first < wrap ? 0 : whole.length);
        return 0;
    }

    /* It runs from the positive frequencies into the negative ones, which no step describes. */
    if (axis->length > MOST_LISTED_SLICE)
        return error_set(lowering->error, -E2BIG,
                         "a slice across half the rate is past the limit of %d bins; use 'fft shift=true'",
                         MOST_LISTED_SLICE);
    double *listed = listing_add(lowering->listing, &axis->label, axis->length, lowering->error);
    if (!listed)
        return -ENOMEM;
    for (int64_t i = 0; i < axis->length; i++)
        listed[i] = listing_coordinate(lowering->listing, &whole, kept.first + i);
    return 0;
}
