#include <complex.h>
#include <inttypes.h>

#include "kernels/ops/filtering.h"
#include "kernels/stages/delay.h"

#define MOST_DELAY ((int64_t)1 << 48)

static int read_delays(struct lowering *lowering, struct coefficients *samples)
{
    if (arg_values(lowering, "samples", "", MOST_TAPS, samples) < 0)
        return lowering->error->code;
    for (int64_t i = 0; i < samples->count; i++) {
        double delay = creal(samples->values[i]);
        if (samples->is_complex || delay != floor(delay))
            return lowering_fail(lowering, "delays must be whole numbers of samples");
        if (fabs(delay) > (double)MOST_DELAY)
            return error_set(lowering->error, -E2BIG, "a delay of %g is past the limit of %" PRId64, delay,
                             MOST_DELAY);
    }
    return 0;
}

static int delay_lower(struct lowering *lowering)
{
    struct coefficients samples;
    if (read_delays(lowering, &samples) < 0)
        return lowering->error->code;
    struct routing routing = routing_fan(samples.count);
    int status = 0;
    if (arg_given(lowering, "per"))
        status = filtering_route_per(lowering, samples.count, "delay", &routing);
    else if (arg_is_list(lowering, "samples"))
        status = lowering_add_listed_axis(lowering, "delay", AXIS_INDEX, &samples);
    else
        lowering->signal.lineage.delay += creal(*samples.values);
    return status < 0 ? status : delay_append(&lowering->program, &samples, routing);
}

static const struct op_param delay_params[] = {
    {"samples", "N|VALUES", NULL, "whole items; negative ones advance. A list adds the axis `delay`"},
    {"per", "AXIS", NULL, "instead, value i of the list serves index i of this axis"},
    NAME_PARAM("delay"),
    {0},
};

const struct op op_delay = {
    .name = "delay",
    .summary = "Delay or advance by whole items, exactly",
    .definition = "x[n - samples], and 0 outside x",
    .example = "delay samples=0,5,-3",
    .params = delay_params,
    .lower = delay_lower,
};
