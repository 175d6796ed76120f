/* The operators that follow a signal's level. Receivers usually do these with feedback. Here each looks at a
 * finite window, so that any shard gives the same bits. */
#include <inttypes.h>

#include "base/quantity.h"
#include "kernels/ops/composite.h"
#include "kernels/stages/moving.h"

#define AGC_STEP_S 1e-3   /* between the times at which the gain is worked out */
#define AGC_ATTACK_S 3e-3 /* on each side of a peak, twice over */
#define MOST_GAIN 1e15
#define LEAST_LEVEL 1e-15
#define MOST_SECONDS 3600
#define MOST_PLAIN_MEAN 4096 /* items; a longer mean is made of blocks */
#define BLOCKS_IN_A_MEAN 1024

/* A duration, as so many steps of `items`. */
static int read_steps(struct lowering *lowering, const char *key, int64_t items, int64_t *steps)
{
    double seconds, rate_hz;
    if (arg_number(lowering, key, "s", &seconds) < 0 || lowering_rate(lowering, &rate_hz) < 0)
        return -EINVAL;
    if (seconds < 0 || seconds > MOST_SECONDS)
        return lowering_fail(lowering, "%s must be from 0 to %d s", key, MOST_SECONDS);
    *steps = llround(fmin(seconds * rate_hz / (double)items, 0x1p60));
    return 0;
}

/* Names the argument, where `moving` would name its own. */
static int check_window(struct lowering *lowering, const char *key, int64_t items)
{
    if (items < MOST_MOVING_SIZE)
        return 0;
    return error_set(lowering->error, -E2BIG,
                     "%s is %" PRId64 " items, past the limit of %" PRId64 "; decimate first", key, items,
                     MOST_MOVING_SIZE);
}

static int read_level(struct lowering *lowering, const char *key, bool is_power, double least, double most,
                      double *level)
{
    double scale = is_power ? 10 : 20;
    if (lowering->signal.unit == UNIT_DB)
        return lowering_fail(
            lowering, "its input is in decibels, which have no level of their own; put it before 'db'");
    if (arg_level(lowering, key, is_power, level) < 0)
        return -EINVAL;
    if (*level >= least && *level <= most)
        return 0;
    return lowering_fail(lowering, "%s must be from %.0fdB to %.0fdB; without 'dB' it is a plain factor", key,
                         scale * log10(least), scale * log10(most));
}

/* The envelope is the peak of each step, in nepers. It is held for half of the release, and its mean over the
 * other half then lets it down in a straight line. Before a peak, a maximum and a shorter mean ramp it up. */
static int agc_lower(struct lowering *lowering)
{
    bool is_power = signal_holds_power(&lowering->signal);
    double rate_hz, level, most_gain;
    int64_t release;
    if (lowering_rate(lowering, &rate_hz) < 0)
        return -EINVAL;
    int64_t step = (int64_t)fmax(1, fmin(AGC_STEP_S * rate_hz, 0x1p20));
    if (read_level(lowering, "level", is_power, LEAST_LEVEL, MOST_GAIN, &level) < 0 ||
        read_level(lowering, "max_gain", is_power, LEAST_LEVEL, MOST_GAIN, &most_gain) < 0 ||
        read_steps(lowering, "release", 2 * step, &release) < 0 ||
        check_window(lowering, "release", release) < 0)
        return lowering->error->code;
    int64_t attack = (int64_t)(AGC_ATTACK_S * rate_hz / (double)step);
    return composite_lower(lowering,
                           "held = magnitude | moving size=%" PRId64
                           " op=max align=center | decimate factor=%" PRId64 " taps=1"
                           "     | expr log(maximum(x, %.17g)) | moving size=%" PRId64 " op=max edge=hold;"
                           "gains = held | moving size=%" PRId64 " edge=hold | expr maximum(x, held)"
                           "      | moving size=%" PRId64
                           " op=max align=center edge=hold | moving size=%" PRId64 " align=center edge=hold"
                           "      | expr %.17g * exp(-x) | repeat count=%" PRId64 " | moving size=%" PRId64
                           " align=center edge=hold;"
                           "expr x * gains",
                           2 * step - 1, step, level / most_gain, release + 1, release + 1,
                           2 * (attack + (step > 1)) + 1, 2 * attack + 1, level, step, step);
}

static int squelch_lower(struct lowering *lowering)
{
    double threshold;
    int64_t average, hang;
    if (read_level(lowering, "threshold", true, LEAST_LEVEL * LEAST_LEVEL, MOST_GAIN * MOST_GAIN,
                   &threshold) < 0 ||
        read_steps(lowering, "average", 1, &average) < 0 || check_window(lowering, "average", average) < 0 ||
        read_steps(lowering, "hang", 1, &hang) < 0 || check_window(lowering, "hang", hang) < 0)
        return lowering->error->code;
    /* A NaN opens it, and so is not hidden. */
    return composite_lower(lowering,
                           "peak = %s | moving size=%" PRId64 " | moving size=%" PRId64 " op=max;"
                           "expr where(peak < %.17g, 0, x)",
                           signal_holds_power(&lowering->signal) ? "magnitude" : "power", max64(average, 1),
                           hang + 1, threshold);
}

/* The same window over ones tells how much of it lies within the signal. */
static int dc_block_lower(struct lowering *lowering)
{
    char mean[160];
    int64_t items;
    if (read_steps(lowering, "time", 1, &items) < 0)
        return -EINVAL;
    if (items < 2)
        return lowering_fail(lowering, "time must be at least two items, %s",
                             quantity_text(2 / ratio_to_double(lowering->signal.rate), "s").text);
    if (items <= MOST_PLAIN_MEAN)
        return composite_lower(lowering,
                               "share = select index=0 | expr 1 | moving size=%" PRId64 " align=center;"
                               "mean = moving size=%" PRId64 " align=center; expr x - mean / share",
                               items, items);
    int64_t block = min64(items / BLOCKS_IN_A_MEAN, MOST_TAPS);
    snprintf(mean, sizeof mean,
             "moving size=%" PRId64 " align=center | decimate factor=%" PRId64
             " taps=1 | moving size=%.0f align=center",
             block, block, round((double)items / (double)block));
    return composite_lower(
        lowering,
        "share = select index=0 | expr 1 | %s; mean = %s | expr x / share | repeat count=%" PRId64 ";"
        "expr x - mean",
        mean, mean, block);
}

static const struct op_param agc_params[] = {
    {"level", "DB", "-12dB", "what the envelope is brought to; 0dB is 1"},
    {"release", "SECONDS", "500ms", "the time in which the gain recovers after a strong signal"},
    {"max_gain", "DB", "80dB", "the most that a faint signal is raised"},
    {0},
};

const struct op op_agc = {
    .name = "agc",
    .summary = "Automatic gain control, which looks a few milliseconds ahead and never overshoots",
    .definition = "x * level / envelope, where the envelope is a smoothed moving maximum of abs(x)",
    .example = "decimate factor=20 | agc release=100ms",
    .params = agc_params,
    .lower = agc_lower,
};

static const struct op_param squelch_params[] = {
    {"threshold", "DB", NULL, "the mean power at which it opens, such as -60dB"},
    {"average", "SECONDS", "10ms", "the time that the mean is over"},
    {"hang", "SECONDS", "200ms", "how long it stays open afterwards"},
    {0},
};

const struct op op_squelch = {
    .name = "squelch",
    .summary = "Silence the signal while it is faint",
    .definition = "where(moving_max(moving_mean(abs(x)**2, average), hang) < threshold, 0, x)",
    .example = "squelch threshold=-60dB",
    .params = squelch_params,
    .lower = squelch_lower,
};

static const struct op_param dc_block_params[] = {
    {"time", "SECONDS", "100ms", "the length of the centred window"},
    {0},
};

const struct op op_dc_block = {
    .name = "dc_block",
    .summary = "Remove an offset, from the first item on",
    .definition = "x less the mean of those of its items that lie within time/2",
    .example = "dc_block time=10ms",
    .params = dc_block_params,
    .lower = dc_block_lower,
};
