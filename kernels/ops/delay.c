/* Delays, and sums of them. A fractional one is a whole delay and a short filter. */
#include <complex.h>
#include <inttypes.h>

#include "kernels/design/kaiser_sinc.h"
#include "kernels/ops/filtering.h"
#include "kernels/stages/delay.h"
#include "kernels/stages/delay_sum.h"

#define MOST_DELAY ((int64_t)1 << 48)
#define MOST_SUMMED_DELAYS ((int64_t)1 << 24)

/* These keep the error below 4e-4 up to 0.4 of the rate. */
#define FRACTION_TAPS 24
#define FRACTION_BETA 7.5
#define FRACTION_LEAD 11 /* taps that come before the whole delay: one less than half */

static int check_delays(struct lowering *lowering, const struct coefficients *samples, bool *has_fractions)
{
    *has_fractions = false;
    if (samples->is_complex)
        return lowering_fail(lowering, "samples must be real");
    for (int64_t i = 0; i < samples->count; i++) {
        double delay = creal(samples->values[i]);
        if (fabs(delay) > (double)MOST_DELAY)
            return error_set(lowering->error, -E2BIG, "a delay of %g is past the limit of %" PRId64, delay,
                             MOST_DELAY);
        *has_fractions |= delay != floor(delay);
    }
    return 0;
}

/* Rounds the delays down, and gives each a filter that delays by the rest and by FRACTION_LEAD. */
static int split_delays(struct lowering *lowering, struct coefficients *samples, struct coefficients *taps)
{
    struct kaiser_sinc filter = {0.5, FRACTION_TAPS / 2.0, FRACTION_BETA};
    double peak = kaiser_sinc_at(filter, 0);
    if (program_coefficients(&lowering->program, samples->count * FRACTION_TAPS, taps) < 0)
        return lowering->error->code;
    for (int64_t i = 0; i < samples->count; i++) {
        double whole = floor(creal(samples->values[i])), rest = creal(samples->values[i]) - whole;
        samples->values[i] = whole;
        for (int k = 0; k < FRACTION_TAPS && !program_is_draft(&lowering->program); k++) {
            int lag = k - FRACTION_LEAD;
            taps->values[i * FRACTION_TAPS + k] =
                rest == 0 ? lag == 0 : kaiser_sinc_at(filter, lag - rest) / peak;
        }
    }
    return program_check_cancelled(&lowering->program);
}

/* What the argument's values are in: seconds, or else items. */
static const char *delays_unit(const struct lowering *lowering)
{
    return arg_has_unit(lowering, "samples", "s") ? "s" : "";
}

static int convert_to_items(struct lowering *lowering, struct coefficients *samples)
{
    double rate_hz;
    if (!*delays_unit(lowering))
        return 0;
    if (arg_need_unit(lowering, "samples", "s") < 0 || lowering_rate(lowering, &rate_hz) < 0)
        return -EINVAL;
    for (int64_t i = 0; i < samples->count; i++) {
        double complex items = samples->values[i] * rate_hz;
        double whole = round(creal(items));
        samples->values[i] = cabs(items - whole) <= 1e-12 * fabs(whole) ? whole : items;
    }
    return 0;
}

static int delay_lower(struct lowering *lowering)
{
    struct coefficients samples;
    bool has_fractions;
    if (arg_values(lowering, "samples", delays_unit(lowering), MOST_TAPS, &samples) < 0 ||
        convert_to_items(lowering, &samples) < 0 || check_delays(lowering, &samples, &has_fractions) < 0)
        return lowering->error->code;
    struct routing routing = routing_fan(samples.count);
    int status = 0;
    if (arg_given(lowering, "per"))
        status = filtering_route_per(lowering, samples.count, "delay", &routing);
    else if (arg_is_list(lowering, "samples"))
        status = lowering_add_listed_axis(lowering, "delay", AXIS_INDEX, &samples);
    else
        lowering->signal.lineage.delay += creal(*samples.values);
    if (status == 0 && has_fractions) {
        struct filter_table table = {.length = FRACTION_TAPS, .routing = routing};
        if (split_delays(lowering, &samples, &table.taps) < 0 ||
            filtering_append_table(lowering, &table, FRACTION_LEAD) < 0)
            return lowering->error->code;
        routing.fan_out = 1;
    }
    return status < 0 ? status : delay_append(&lowering->program, &samples, routing);
}

/* The stage's taps run forwards in time, from the longest delay. */
static int spread_over_taps(struct lowering *lowering, struct coefficients *samples,
                            struct coefficients *weights)
{
    if (split_delays(lowering, samples, weights) < 0)
        return lowering->error->code;
    for (int64_t i = 0; i < samples->count; i++) {
        samples->values[i] += FRACTION_TAPS - 1 - FRACTION_LEAD;
        if (!program_is_draft(&lowering->program))
            filtering_reverse(&(struct coefficients){weights->values + i * FRACTION_TAPS, FRACTION_TAPS});
    }
    return 0;
}

static int delay_sum_lower(struct lowering *lowering)
{
    struct coefficients samples, weights;
    struct shape shape;
    bool has_fractions;
    int index;
    if (arg_axis(lowering, "axis", &index) < 0 ||
        arg_array(lowering, "samples", delays_unit(lowering), MOST_SUMMED_DELAYS, &samples, &shape) < 0 ||
        convert_to_items(lowering, &samples) < 0 || check_delays(lowering, &samples, &has_fractions) < 0)
        return lowering->error->code;
    struct axis *axis = &lowering->signal.axes[index];
    if (shape.rank > 2 || shape.lengths[shape.rank - 1] != axis->length)
        return lowering_fail(
            lowering, "samples must be [beams, %" PRId64 "], with a column for each index of the axis '%s'",
            axis->length, axis->label.name);
    if (has_fractions && spread_over_taps(lowering, &samples, &weights) < 0)
        return lowering->error->code;
    struct delay_sum sum = {.elements = (int)axis->length,
                            .beams = (int)(samples.count / axis->length),
                            .inner = (int)signal_stride(&lowering->signal, index),
                            .taps = has_fractions ? FRACTION_TAPS : 1};
    *axis = (struct axis){.label = {"beam", AXIS_INDEX, 1}, .length = sum.beams};
    lowering->made_axis = index;
    return delay_sum_append(&lowering->program, sum, &samples, has_fractions ? &weights : NULL);
}

static const struct op_param delay_params[] = {
    {"samples", "NUMBER|VALUES", NULL,
     "items, or a duration; negative ones advance. A list adds the axis `delay`"},
    {"per", "AXIS", NULL, "instead, value i of the list serves index i of this axis"},
    NAME_PARAM("delay"),
    {0},
};

const struct op op_delay = {
    .name = "delay",
    .summary = "Delay or advance: exactly by whole items, or by a fraction",
    .definition = "x[n - samples], and 0 outside x",
    .example = "delay samples=0,5,-3",
    .params = delay_params,
    .lower = delay_lower,
};

static const struct op_param delay_sum_params[] = {
    {"samples", "VALUES", NULL,
     "delays in items, whole or not: [beams, indices of the axis], or a single row, which may be of "
     "durations"},
    {"axis", "AXIS", NULL, "the axis to sum; by default, the last"},
    NAME_PARAM("beam"),
    {0},
};

const struct op op_delay_sum = {
    .name = "delay_sum",
    .summary = "Delay each index of an axis and add them up: beams, or trial dispersions",
    .definition = "y[n, b] = sum(x[n - samples[b, a], a] for a), in the axis's place",
    .example = "frame size=3 | delay_sum samples=0,1.5,3",
    .params = delay_sum_params,
    .lower = delay_sum_lower,
};
