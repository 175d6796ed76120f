/* What operators ask of the signal as they lower themselves. */
#include "kernels/lowering/lowering.h"

#include <complex.h>
#include <stdlib.h>

#include "base/quantity.h"
#include "kernels/plan/plan.h"

#define MOST_LISTED_SLICE (1 << 20)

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

/* Makes room in the plan for an axis's coordinates. NULL for want of memory. */
static double *list_axis(struct lowering *lowering, struct axis *axis)
{
    struct plan *plan = lowering->plan;
    double *listed = realloc(plan->listed, (size_t)(plan->listed_count + axis->length) * sizeof *listed);
    if (!listed) {
        error_out_of_memory(lowering->error);
        return NULL;
    }
    axis->label.step = 1;
    axis->label.is_listed = true;
    axis->label.listed_from = plan->listed_count;
    plan->listed = listed;
    plan->listed_count += axis->length;
    return listed + axis->label.listed_from;
}

int lowering_add_listed_axis(struct lowering *lowering, const char *name, enum axis_unit unit,
                             const struct coefficients *values)
{
    struct axis axis = {.label.unit = unit, .length = values->count};
    snprintf(axis.label.name, sizeof axis.label.name, "%s", name);
    double *listed = list_axis(lowering, &axis);
    if (!listed)
        return -ENOMEM;
    for (int64_t i = 0; i < values->count; i++)
        listed[i] = creal(values->values[i]);
    return signal_add_axis(&lowering->signal, axis, lowering->error);
}

double lowering_coordinate(const struct lowering *lowering, const struct axis *axis, int64_t index)
{
    if (axis->label.is_listed)
        return lowering->plan->listed[axis->label.listed_from + index];
    int64_t first, wrap;
    axis_numbering(axis, &first, &wrap);
    return axis->label.step * (double)(first + index - (index < wrap ? 0 : axis->length));
}

int lowering_slice_axis(struct lowering *lowering, struct axis *axis, struct range kept)
{
    struct axis whole = *axis;
    int64_t first, wrap;
    axis_numbering(&whole, &first, &wrap);
    axis->length = range_count(kept);
    axis->label.is_band = axis_is_frequency(&whole);
    axis->label.is_spectrum = axis->label.of_real = false;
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
    double *listed = list_axis(lowering, axis);
    if (!listed)
        return -ENOMEM;
    for (int64_t i = 0; i < axis->length; i++)
        listed[i] = lowering_coordinate(lowering, &whole, kept.first + i);
    return 0;
}
