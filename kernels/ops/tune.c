/* Receivers that share their forward FFTs. A *pass* is a spectrum stage and a receivers stage, and multiplies
 * the rate by the ratio of their sizes. One pass is enough where that can be the ratio that was asked for.
 * Otherwise:
 *
 * - If the FFT would be too large, coarse passes first bring the rate down, with short filters that are flat
 *   across the band.
 * - If no FFT sizes have the ratio, the pass goes to a rate near it, and is followed by interpolation.
 *
 * A filter rings before the time 0 and after the end. A pass that feeds another keeps that, so the edges are
 * those of one filter too. */
#include <complex.h>

#include "base/quantity.h"
#include "kernels/design/firwin.h"
#include "kernels/ops/resample.h"
#include "kernels/stages/receivers.h"
#include "kernels/stages/spectrum.h"

#define MOST_RECEIVERS 65536
#define ATTENUATION_DB 120
#define MOST_BLOCK ((int64_t)1 << 22) /* points of either transform */
#define BLOCK_IN_MARGINS 8            /* at least, so that the margins waste a quarter at most */
#define MOST_UP 32                    /* margins are multiples of it */
#define LEAST_DOWN 16                 /* for a rate of our own choice, so that one near it is to be had */
#define SPARE_RATE 3  /* such a rate, over the band's edge: it leaves room for a short filter */
#define COARSE_RATE 4 /* the same, at least, for a coarse pass */
#define MOST_COARSE_DOWN 4096

struct tuning {
    struct lowering *lowering;
    struct coefficients offsets; /* from the centre, in hertz. The first pass uses them up */
    struct ratio rate;           /* so far */
    int64_t lead;                /* items before the time 0, so far */
    struct kaiser_sinc filter;   /* in hertz and seconds */
    double edge_hz;              /* where its stop band starts */
};

struct pass {
    int64_t up, down;
    struct kaiser_sinc filter; /* at the new rate */
    int64_t margin, times;     /* the transforms have `times` * down and `times` * up points */
};

static bool is_smooth(int64_t size)
{
    static const int primes[] = {2, 3, 5, 7};
    for (size_t i = 0; i < ARRAY_LENGTH(primes); i++)
        while (size % primes[i] == 0)
            size /= primes[i];
    return size == 1;
}

/* For a filter in hertz and seconds. Returns whether its transforms are within the limit. */
static bool lay_out(const struct tuning *tuning, int64_t up, int64_t down, struct kaiser_sinc filter,
                    struct pass *pass)
{
    double rate_hz = ratio_to_double(tuning->rate) * (double)up / (double)down;
    *pass = (struct pass){up, down, {filter.cutoff / rate_hz, filter.half_length * rate_hz, filter.beta}};
    pass->margin = round_up((int64_t)ceil(fmin(pass->filter.half_length, MOST_BLOCK)), up);
    for (pass->times = 2; pass->times * up < BLOCK_IN_MARGINS * pass->margin;)
        pass->times *= 2;
    return multiply_saturating(pass->times, max64(up, down)) <= MOST_BLOCK;
}

static int tune_receiver(struct tuning *tuning, const struct receivers *shape, double hz,
                         struct ratio new_rate, struct receiver *receiver)
{
    struct ratio exact;
    double bin = hz / ratio_to_double(tuning->rate) * shape->spectrum.size, nearest = round(bin);
    *receiver = (struct receiver){(int)nearest - shape->size / 2, (float)(bin - nearest)};
    if (lowering_exact(tuning->lowering, -hz, "Hz", &exact) < 0)
        return -EINVAL;
    return lowering_oscillator(tuning->lowering, exact, new_rate, &receiver->oscillator);
}

/* It gives at least `lead` items before the time 0, and as many after the end. */
static int append_pass(struct tuning *tuning, struct pass pass, int64_t lead)
{
    struct lowering *lowering = tuning->lowering;
    struct program *program = &lowering->program;
    struct receivers shape = {.spectrum =
                                  bins_make(pass.times * pass.down, lowering_is_complex(lowering), false),
                              .count = (int)tuning->offsets.count,
                              .size = (int)(pass.times * pass.up),
                              .margin = (int)pass.margin,
                              .lead = (int)round_up(lead, pass.up)};
    int64_t hop = receivers_kept(&shape) / pass.up * pass.down, lead_in = shape.lead / pass.up * pass.down;
    int64_t first = tuning->lead - lead_in - pass.margin / pass.up * pass.down;
    struct reach blocks = {.step = hop,
                           .per = 1,
                           .first = first,
                           .last = first + shape.spectrum.size - 1,
                           .grid = 1,
                           .bias = hop - 1 + 2 * lead_in};
    struct ratio new_rate;
    if (!ratio_multiply(tuning->rate, ratio_make(pass.up, pass.down), &new_rate))
        return lowering_fail(lowering, "the sample rate can no longer be kept exact");
    if (spectrum_append(program, blocks, (struct spectrum){.bins = shape.spectrum, .edge_gain = 1}, NULL) < 0)
        return lowering->error->code;
    struct receiver *receivers = receivers_append(program, shape, pass.filter);
    if (!receivers)
        return lowering->error->code;
    for (int i = 0; i < shape.count; i++)
        if (tune_receiver(tuning, &shape, creal(tuning->offsets.values[i]), new_rate, &receivers[i]) < 0)
            return -EINVAL;
    tuning->offsets.values[0] = 0;
    tuning->offsets.count = 1;
    tuning->rate = new_rate;
    tuning->lead = shape.lead;
    return 0;
}

static bool lay_out_exact(const struct tuning *tuning, struct ratio change, struct pass *pass)
{
    return change.numerator <= MOST_UP && change.denominator <= MOST_BLOCK &&
           is_smooth((int64_t)change.numerator) && is_smooth((int64_t)change.denominator) &&
           lay_out(tuning, (int64_t)change.numerator, (int64_t)change.denominator, tuning->filter, pass);
}

static bool lay_out_spare(const struct tuning *tuning, struct pass *pass)
{
    double most_down = ratio_to_double(tuning->rate) / (SPARE_RATE * tuning->edge_hz);
    int64_t up = 1;
    while (most_down * (double)up < LEAST_DOWN && up < MOST_BLOCK)
        up *= 2;
    int64_t down = (int64_t)fmax(1, fmin(most_down * (double)up, MOST_BLOCK));
    while (!is_smooth(down))
        down--;
    return lay_out(tuning, up, down, tuning->filter, pass);
}

static int append_coarse_pass(struct tuning *tuning)
{
    struct pass pass;
    double rate_hz = ratio_to_double(tuning->rate), edge = tuning->edge_hz;
    int64_t down = 1;
    while (down < MOST_COARSE_DOWN && rate_hz / (double)(2 * down) >= COARSE_RATE * edge)
        down *= 2;
    double half_hz = rate_hz / (double)down / 2;
    if (down == 1 ||
        !lay_out(tuning, 1, down, kaiser_sinc_design((edge + half_hz) / 2, half_hz - edge, ATTENUATION_DB),
                 &pass))
        return error_set(
            tuning->lowering->error, -E2BIG,
            "a transition of %s needs an FFT past the limit; keep bandwidth farther below rate, and rate "
            "nearer to the input's",
            quantity_text(2 * (edge - tuning->filter.cutoff), "Hz").text);
    return append_pass(tuning, pass, pass.margin);
}

static int append_interpolated_pass(struct tuning *tuning, struct pass pass, struct ratio rate)
{
    double edge = tuning->edge_hz / ratio_to_double(tuning->rate) * (double)pass.down / (double)pass.up;
    struct kaiser_sinc filter = kaiser_sinc_design(0.5, 1 - 2 * edge, ATTENUATION_DB);
    struct ratio change;
    if (append_pass(tuning, pass, (int64_t)ceil(filter.half_length) + 1) < 0)
        return tuning->lowering->error->code;
    if (!ratio_divide(rate, tuning->rate, &change))
        return lowering_fail(tuning->lowering, "the sample rate can no longer be kept exact");
    return resample_append_continuous(tuning->lowering, filter, change, tuning->lead);
}

static int append_passes(struct tuning *tuning, struct ratio rate)
{
    for (;;) {
        struct ratio change;
        struct pass pass;
        if (ratio_divide(rate, tuning->rate, &change) && lay_out_exact(tuning, change, &pass))
            return append_pass(tuning, pass, 0);
        if (lay_out_spare(tuning, &pass))
            return append_interpolated_pass(tuning, pass, rate);
        if (append_coarse_pass(tuning) < 0)
            return tuning->lowering->error->code;
    }
}

/* ---- The operator ---- */

/* Its length is rounded as `resample` would round it, to an odd number of taps at the upsampled rate. */
static int read_filter(struct lowering *lowering, double rate_hz, struct ratio change, struct tuning *tuning)
{
    double bandwidth_hz = 0.8 * rate_hz;
    if (arg_given(lowering, "bandwidth") && arg_positive(lowering, "bandwidth", "Hz", &bandwidth_hz) < 0)
        return -EINVAL;
    if (bandwidth_hz >= rate_hz)
        return lowering_fail(lowering, "bandwidth must be below rate, %s", quantity_text(rate_hz, "Hz").text);
    double width_hz = fmin(bandwidth_hz / 8, (rate_hz - bandwidth_hz) / 2);
    double upsampled_hz = rate_hz * (double)change.denominator;
    tuning->filter = (struct kaiser_sinc){
        .cutoff = (bandwidth_hz + width_hz) / 2,
        .half_length = floor(firwin_length(ATTENUATION_DB, 2 * width_hz / upsampled_hz) / 2) / upsampled_hz,
        .beta = firwin_beta(ATTENUATION_DB)};
    tuning->edge_hz = bandwidth_hz / 2 + width_hz;
    return 0;
}

/* Gives the signal its new centre or axis, and turns the frequencies into offsets. The difference of two
 * decimals is rounded back to one, so that an offset is what was meant. */
static int read_frequencies(struct lowering *lowering, struct coefficients *hz)
{
    struct signal *signal = &lowering->signal;
    double center_hz = signal->center_hz, half_hz = ratio_to_double(signal->rate) / 2;
    if (arg_values(lowering, "freq", "Hz", MOST_RECEIVERS, hz) < 0)
        return lowering->error->code;
    if (hz->is_complex)
        return lowering_fail(lowering, "frequencies must be real");
    if (signal_has_frequency_axis(signal))
        return lowering_fail(
            lowering,
            "its input has a frequency axis, so it has no one centre; use 'shift', or 'select' first");
    bool is_list = arg_is_list(lowering, "freq");
    signal->center_hz = is_list ? 0 : creal(*hz->values);
    if (is_list && lowering_add_listed_axis(lowering, "receiver", AXIS_HERTZ, hz) < 0)
        return lowering->error->code;
    if (is_list)
        signal->axes[lowering->made_axis].label.is_band = true;
    for (int64_t i = 0; i < hz->count; i++) {
        double wanted_hz = creal(hz->values[i]);
        double scale = pow(10, 14 - floor(log10(fmax(fmax(fabs(wanted_hz), fabs(center_hz)), 1))));
        hz->values[i] = round((wanted_hz - center_hz) * scale) / scale;
        if (cabs(hz->values[i]) > half_hz)
            return lowering_fail(lowering, "freq: %.12g Hz is outside the input's band, %.12g to %.12g Hz%s",
                                 wanted_hz, center_hz - half_hz, center_hz + half_hz,
                                 center_hz == 0 ? "; is its centre (--center) missing?" : "");
    }
    return 0;
}

static int tune_lower(struct lowering *lowering)
{
    struct program *program = &lowering->program;
    struct tuning tuning = {.lowering = lowering, .rate = lowering->signal.rate};
    struct ratio change;
    double rate_hz;
    int first = program->graph.count;
    if (arg_positive(lowering, "rate", "Hz", &rate_hz) < 0 ||
        lowering_fraction_of_rate(lowering, rate_hz, &change) < 0 ||
        lowering_exact(lowering, rate_hz, "Hz", &lowering->made_rate) < 0 ||
        read_filter(lowering, rate_hz, change, &tuning) < 0 ||
        read_frequencies(lowering, &tuning.offsets) < 0)
        return lowering->error->code;
    change = ratio_within(change, ENDLESS);
    if (change.numerator == 0 || change.denominator == 0)
        return error_set(lowering->error, -E2BIG, "rate is too far from the input's");
    if (append_passes(&tuning, lowering->made_rate) < 0)
        return lowering->error->code;
    program->graph.stages[program->current].limit = (struct length_limit){
        program->graph.count - first, (int64_t)change.denominator, (int64_t)change.numerator};
    return 0;
}

static const struct op_param tune_params[] = {
    {"freq", "HZ|VALUES", NULL,
     "the frequency to receive, counting the input's centre. A list adds the axis `receiver`"},
    {"rate", "HZ", NULL, "the new sample rate"},
    {"bandwidth", "HZ", NULL, "the band to keep, from edge to edge; by default, 0.8 of rate"},
    NAME_PARAM("receiver"),
    {0},
};

const struct op op_tune = {
    .name = "tune",
    .summary = "Receive one frequency or thousands: shift, filter and resample, from one shared FFT",
    .definition =
        "shift freq=center-F | resample rate=R cutoff=(B+W)/2 width=W atten=120, W = min(B/8, (R-B)/2)",
    .example = "tune freq=-250k,100k rate=25k",
    .params = tune_params,
    .lower = tune_lower,
};
