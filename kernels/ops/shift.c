#include <complex.h>
#include <inttypes.h>

#include "base/quantity.h"
#include "kernels/lowering/op.h"
#include "kernels/stages/polyphase.h"
#include "kernels/stages/track.h"

#define MOST_FREQUENCIES 65536
#define MOST_TRACK_ROWS ((int64_t)1 << 20)
#define MOST_TRACK_DELAY_S 1e8 /* more is a date, in Unix time */

static int tune(struct lowering *lowering, double hz, struct oscillator *oscillator)
{
    struct ratio exact;
    double rate_hz;
    if (lowering_rate(lowering, &rate_hz) < 0 || lowering_exact(lowering, hz, "Hz", &exact) < 0)
        return -EINVAL;
    return lowering_oscillator(lowering, exact, lowering->signal.rate, oscillator);
}

/* Most likely the frequency of a station, in place of its distance from the centre. */
static void warn_of_aliases(struct lowering *lowering, const double complex *values, int64_t count,
                            int64_t stride)
{
    double rate_hz = ratio_to_double(lowering->signal.rate);
    for (int64_t i = 0; rate_hz > 0 && i < count; i++) {
        double hz = creal(values[i * stride]);
        if (fabs(hz) <= rate_hz / 2)
            continue;
        lowering_warn(lowering,
                      "%s is past half the rate, and acts as %s; a shift is the centre less the frequency "
                      "that you want",
                      quantity_text(hz, "Hz").text, quantity_text(remainder(hz, rate_hz), "Hz").text);
        return;
    }
}

/* Leg 0 holds the first row's frequency up to that row, and the last leg holds the last row's. The phases are
 * then moved so that the time 0 has none. */
static void fill_legs(const double complex *rows, int64_t count, double rate_hz, struct track_leg *legs)
{
    for (int64_t i = 1; i <= count; i++) {
        legs[i] = (struct track_leg){.start = creal(rows[2 * i - 2]) * rate_hz,
                                     .frequency = creal(rows[2 * i - 1]) / rate_hz};
        if (i == 1) {
            legs[0] = legs[1];
            continue;
        }
        legs[i - 1].slope = (legs[i].frequency - legs[i - 1].frequency) / (legs[i].start - legs[i - 1].start);
        legs[i].phase = remainder(track_turns_at(&legs[i - 1], legs[i].start), 1);
    }
    double at_zero = remainder(track_turns_at(&legs[track_find_leg(legs, (int)count + 1, 0)], 0), 1);
    for (int64_t i = 0; i <= count; i++)
        legs[i].phase -= at_zero;
}

static int follow_track(struct lowering *lowering)
{
    struct coefficients rows;
    struct shape shape;
    double rate_hz;
    if (arg_refuse_with(lowering, "freq", "track") < 0 || lowering_rate(lowering, &rate_hz) < 0 ||
        arg_array(lowering, "track", "", 2 * MOST_TRACK_ROWS, &rows, &shape) < 0)
        return lowering->error->code;
    if (rows.is_complex || rows.count % 2 || shape.rank > 2 || (shape.rank == 2 && shape.lengths[1] != 2))
        return lowering_fail(lowering, "track needs rows of two real values: seconds, and hertz");
    for (int64_t i = 0; i < rows.count; i += 2) {
        double seconds = creal(rows.values[i]);
        if (i > 0 && seconds * rate_hz <= creal(rows.values[i - 2]) * rate_hz)
            return lowering_fail(lowering,
                                 "the times of track must ascend, and row %" PRId64 " has %g s after %g s",
                                 i / 2 + 1, seconds, creal(rows.values[i - 2]));
    }
    if (creal(*rows.values) > MOST_TRACK_DELAY_S)
        lowering_warn(lowering, "track starts at %g s; its times count from the start of the input",
                      creal(*rows.values));
    warn_of_aliases(lowering, rows.values + 1, rows.count / 2, 2);
    struct track_leg *legs = track_append(&lowering->program, rows.count / 2 + 1);
    if (!legs)
        return lowering->error->code;
    fill_legs(rows.values, rows.count / 2, rate_hz, legs);
    return 0;
}

static int shift_lower(struct lowering *lowering)
{
    struct coefficients hz;
    if (arg_given(lowering, "track"))
        return follow_track(lowering);
    if (arg_values(lowering, "freq", "Hz", MOST_FREQUENCIES, &hz) < 0)
        return lowering->error->code;
    if (hz.is_complex)
        return lowering_fail(lowering, "frequencies must be real");
    warn_of_aliases(lowering, hz.values, hz.count, 1);
    if (!arg_is_list(lowering, "freq")) {
        struct map_step step = {.code = MAP_SHIFT};
        lowering->signal.center_hz -= creal(*hz.values);
        return tune(lowering, creal(*hz.values), &step.oscillator) < 0
                   ? -EINVAL
                   : map_append_step(&lowering->program, step);
    }
    struct oscillator *oscillators = polyphase_append_bank(&lowering->program, hz.count);
    if (!oscillators)
        return lowering->error->code;
    for (int64_t i = 0; i < hz.count; i++)
        if (tune(lowering, creal(hz.values[i]), &oscillators[i]) < 0)
            return -EINVAL;
    if (lowering_add_listed_axis(lowering, "shift", AXIS_HERTZ, &hz) < 0)
        return lowering->error->code;
    lowering->signal.axes[lowering->made_axis].label.is_shift = true;
    return 0;
}

static const struct op_param shift_params[] = {
    {"freq", "HZ|VALUES", NULL,
     "added to every frequency: -250k brings +250 kHz to 0. A list adds the axis `shift`"},
    {"track", "VALUES", NULL, "or: rows of seconds and hertz, joined by straight lines, as for Doppler"},
    NAME_PARAM("shift"),
    {0},
};

const struct op op_shift = {
    .name = "shift",
    .summary = "Move the spectrum up or down in frequency",
    .definition = "x * exp(2j*pi*freq/fs*n)",
    .example = "shift freq=-250k",
    .params = shift_params,
    .lower = shift_lower,
};
