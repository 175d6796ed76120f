#include "kernels/ops/filtering.h"

#include <inttypes.h>

#include "base/quantity.h"
#include "kernels/design/firwin.h"
#include "kernels/stages/convolve.h"
#include "kernels/stages/polyphase.h"

/* Multiplications for each sample at the upsampled rate, above which FFTs are cheaper. */
#define MOST_DIRECT_TAPS 40
#define MOST_TABLE_TAPS (4 * MOST_TAPS)
#define LEAST_ATTENUATION_DB 8
#define MOST_ATTENUATION_DB 300

int filtering_apply_edge(struct lowering *lowering)
{
    struct program *program = &lowering->program;
    int holds = false;
    if (arg_given(lowering, "edge") &&
        arg_choice(lowering, "edge", (const char *const[]){"zero", "hold", NULL}, &holds) < 0)
        return -EINVAL;
    program->graph.stages[program->current].holds_edges = holds;
    return 0;
}

/* Whether the argument edge asks for that. Any other value is refused later. */
static bool holds_edges(struct lowering *lowering)
{
    const char *edge = "";
    return arg_given(lowering, "edge") && arg_text(lowering, "edge", &edge) == 0 && strcmp(edge, "hold") == 0;
}

static int append_direct(struct lowering *lowering, struct coefficients taps, struct routing routing,
                         int64_t up, int64_t down, int64_t offset)
{
    /* An output after the last input holds that, and so has to reach back to it. */
    if (holds_edges(lowering) && taps.count < offset + up) {
        struct coefficients given = taps;
        if (program_coefficients(&lowering->program, offset + up, &taps) < 0)
            return lowering->error->code;
        memcpy(taps.values, given.values, (size_t)given.count * sizeof *given.values);
        taps.is_complex = given.is_complex;
    }
    return polyphase_append(&lowering->program, &taps, routing, up, down, offset) < 0
               ? lowering->error->code
               : filtering_apply_edge(lowering);
}

static int append(struct lowering *lowering, const struct coefficients *taps, struct routing routing,
                  int64_t up, int64_t down, int64_t offset)
{
    struct program *program = &lowering->program;
    /* A signal with zeros stuffed into it has lost its edges. */
    if (taps->count / routing.rows <= MOST_DIRECT_TAPS * up * down || (up > 1 && holds_edges(lowering)))
        return append_direct(lowering, *taps, routing, up, down, offset);

    /* A single tap stuffs zeros on the way up and drops samples on the way down. */
    struct coefficients one = {.values = &(double complex){1}, .count = 1};
    double rate_hz = ratio_to_double(lowering->signal.rate) * (double)up;
    if ((up > 1 && polyphase_append(program, &one, routing_fan(1), up, 1, 0) < 0) ||
        convolve_append(program, taps, routing, offset, rate_hz) < 0 || filtering_apply_edge(lowering) < 0)
        return lowering->error->code;
    return down > 1 ? polyphase_append(program, &one, routing_fan(1), 1, down, 0) : 0;
}

int filtering_append(struct lowering *lowering, const struct coefficients *taps, int64_t up, int64_t down,
                     int64_t offset)
{
    return append(lowering, taps, routing_fan(1), up, down, offset);
}

int filtering_append_table(struct lowering *lowering, const struct filter_table *table, int64_t offset)
{
    return append(lowering, &table->taps, table->routing, 1, 1, offset);
}

int filtering_route_per(struct lowering *lowering, int64_t rows, const char *noun, struct routing *routing)
{
    int index;
    if (arg_axis(lowering, "per", &index) < 0)
        return -EINVAL;
    const struct axis *axis = &lowering->signal.axes[index];
    if (rows != axis->length)
        return lowering_fail(lowering, "per=%s needs a %s for each of its %" PRId64 " indices, not %" PRId64,
                             axis->label.name, noun, axis->length, rows);
    *routing = routing_along(rows, signal_stride(&lowering->signal, index));
    return 0;
}

int filtering_read_table(struct lowering *lowering, const char *key, const char *axis_name,
                         struct filter_table *table)
{
    struct shape shape;
    bool per = arg_given(lowering, "per");
    if (arg_array(lowering, key, "", MOST_TABLE_TAPS, &table->taps, &shape) < 0)
        return lowering->error->code;
    if (shape.rank > 2)
        return lowering_fail(lowering, "%s has %d dimensions; one is needed, or two with a %s in each row",
                             key, shape.rank, axis_name);

    bool has_rows = shape.rank == 2 && (per || shape.lengths[1] > 1);
    struct axis axis = {.label = {.unit = AXIS_INDEX, .step = 1}, .length = has_rows ? shape.lengths[0] : 1};
    table->length = table->taps.count / axis.length;
    if (table->length > MOST_TAPS)
        return error_set(lowering->error, -E2BIG,
                         "%s: %" PRId64 " values are past the limit of %" PRId64 " for a %s", key,
                         table->length, MOST_TAPS, axis_name);
    if (per)
        return filtering_route_per(lowering, axis.length, axis_name, &table->routing);
    table->routing = routing_fan(axis.length);
    snprintf(axis.label.name, sizeof axis.label.name, "%s", axis_name);
    return has_rows ? lowering_add_axis(lowering, axis) : 0;
}

int filtering_allocate(struct lowering *lowering, double count, const char *advice, struct coefficients *taps)
{
    if (count > (double)MOST_TAPS)
        return error_set(lowering->error, -E2BIG,
                         "its filter of %.0f taps is past the limit of %" PRId64 "; %s", count, MOST_TAPS,
                         advice);
    return program_coefficients(&lowering->program, (int64_t)count, taps);
}

int filtering_read_type(struct lowering *lowering, enum filter_type *type)
{
    static const char *const types[] = {[FILTER_LOWPASS] = "lowpass",
                                        [FILTER_HIGHPASS] = "highpass",
                                        [FILTER_BANDPASS] = "bandpass",
                                        [FILTER_BANDSTOP] = "bandstop",
                                        NULL};
    int index = 0;
    int status = arg_choice(lowering, "type", types, &index);
    *type = (enum filter_type)index;
    return status;
}

int filtering_read_passband(struct lowering *lowering, enum filter_type type, double up,
                            struct passband *band)
{
    struct coefficients cutoff;
    int64_t needed = filter_has_two_cutoffs(type) ? 2 : 1;
    double rate_hz;
    if (lowering_rate(lowering, &rate_hz) < 0 || arg_values(lowering, "cutoff", "Hz", MOST_TAPS, &cutoff) < 0)
        return lowering->error->code;
    if (cutoff.count != needed || cutoff.is_complex)
        return lowering_fail(lowering, needed == 2
                                           ? "a band needs cutoff=LOW,HIGH"
                                           : "cutoff takes one frequency, or two with type=bandpass or "
                                             "type=bandstop in fir and iir");
    double nyquist_hz = rate_hz * up / 2;
    double low = creal(cutoff.values[0]) / nyquist_hz, high = creal(cutoff.values[needed - 1]) / nyquist_hz;
    if (needed == 2 && low >= high)
        return lowering_fail(lowering, "the two cutoffs must ascend");
    if (low <= 0 || high >= 1)
        return lowering_fail(lowering, "cutoff must lie above 0 and below half the rate, %s",
                             quantity_text(nyquist_hz, "Hz").text);
    *band = (struct passband){type, low, high};
    return 0;
}

static struct bands bands_of(struct passband band)
{
    const struct bands by_type[] = {[FILTER_LOWPASS] = {{{0, band.low}}, 1},
                                    [FILTER_HIGHPASS] = {{{band.low, 1}}, 1},
                                    [FILTER_BANDPASS] = {{{band.low, band.high}}, 1},
                                    [FILTER_BANDSTOP] = {{{0, band.low}, {band.high, 1}}, 2}};
    return by_type[band.type];
}

int filtering_read_attenuation(struct lowering *lowering, double *attenuation_db)
{
    if (arg_number(lowering, "atten", "dB", attenuation_db) < 0)
        return -EINVAL;
    if (*attenuation_db < LEAST_ATTENUATION_DB || *attenuation_db > MOST_ATTENUATION_DB)
        return lowering_fail(lowering, "atten must be from %d to %d dB", LEAST_ATTENUATION_DB,
                             MOST_ATTENUATION_DB);
    return 0;
}

/* `width` is that of the transition, as a share of half the rate. */
static int design(struct lowering *lowering, struct bands bands, double width, struct coefficients *taps)
{
    double attenuation_db;
    if (filtering_read_attenuation(lowering, &attenuation_db) < 0)
        return -EINVAL;
    double odd_count = 2 * floor(firwin_length(attenuation_db, width) / 2) + 1;
    if (filtering_allocate(lowering, odd_count, "widen the transition, or decimate first", taps) < 0)
        return lowering->error->code;
    if (!program_is_draft(&lowering->program))
        firwin(bands, firwin_beta(attenuation_db), taps->values, taps->count);
    return 0;
}

int filtering_design(struct lowering *lowering, enum filter_type type, int64_t up, struct coefficients *taps)
{
    struct passband band = {0};
    double width_hz;
    if (filtering_read_passband(lowering, type, (double)up, &band) < 0 ||
        arg_positive(lowering, "width", "Hz", &width_hz) < 0)
        return -EINVAL;
    double nyquist_hz = ratio_to_double(lowering->signal.rate) * (double)up / 2;
    return design(lowering, bands_of(band), width_hz / nyquist_hz, taps);
}

int filtering_deepen_antialias(struct lowering *lowering, int64_t factor, struct coefficients *taps)
{
    return design(lowering, bands_lowpass(1 / (double)factor), ANTIALIAS_WIDTH / (double)factor, taps);
}

int filtering_refuse_design(struct lowering *lowering)
{
    if (arg_refuse_with(lowering, "cutoff", "taps") < 0 || arg_refuse_with(lowering, "width", "taps") < 0 ||
        arg_refuse_with(lowering, "atten", "taps") < 0)
        return -EINVAL;
    return 0;
}

int filtering_antialias(struct lowering *lowering, int64_t count, int64_t factor, struct coefficients *taps)
{
    if (filtering_allocate(lowering, (double)count, "use smaller factors, in several steps", taps) < 0)
        return lowering->error->code;
    if (!program_is_draft(&lowering->program))
        firwin(bands_lowpass(1 / (double)factor), ANTIALIAS_BETA, taps->values, count);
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

/* A draft's zeros take no memory as long as nothing writes them. */
void filtering_scale(struct coefficients *taps, double factor)
{
    for (int64_t k = 0; k < taps->count; k++)
        if (taps->values[k] != 0)
            taps->values[k] *= factor;
}
