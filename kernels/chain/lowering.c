/* What operators ask of the signal as they lower themselves. */
#include "kernels/chain/lowering.h"

#include <complex.h>
#include <stdlib.h>

#include "base/quantity.h"
#include "kernels/chain/plan.h"

int lowering_rate(struct lowering *lowering, double *rate_hz)
{
    if (!signal_has_rate(&lowering->signal))
        return lowering_fail(lowering, "it needs the sample rate, and none is known; give one (--rate)");
    *rate_hz = ratio_to_double(lowering->signal.rate);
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

int lowering_add_listed_axis(struct lowering *lowering, const char *name, enum axis_unit unit,
                             const struct coefficients *values)
{
    struct plan *plan = lowering->plan;
    struct axis axis = {
        .label = {.unit = unit, .step = 1, .is_listed = true, .listed_from = plan->listed_count},
        .length = values->count};
    snprintf(axis.label.name, sizeof axis.label.name, "%s", name);
    double *listed = realloc(plan->listed, (size_t)(plan->listed_count + values->count) * sizeof *listed);
    if (!listed)
        return error_set(lowering->error, -ENOMEM, "out of memory while planning");
    plan->listed = listed;
    for (int64_t i = 0; i < values->count; i++)
        listed[plan->listed_count++] = creal(values->values[i]);
    return signal_add_axis(&lowering->signal, axis, lowering->error);
}
