#include "kernels/ops/filtering.h"

static int read_taps(struct lowering *lowering, struct filter_table *table)
{
    if (arg_refuse_with(lowering, "type", "taps") < 0 || filtering_refuse_design(lowering) < 0)
        return -EINVAL;
    return filtering_read_table(lowering, "taps", "filter", table);
}

/* At `time`, in symbols. The formula is 0/0 at two kinds of point, where these are its limits. */
static double root_raised_cosine(double time, double beta)
{
    double edge = 4 * beta * time;
    if (time == 0)
        return 1 - beta + 4 * beta / M_PI;
    if (fabs(fabs(edge) - 1) < 1e-8)
        return beta / M_SQRT2 * ((1 + M_2_PI) * sin(M_PI_4 / beta) + (1 - M_2_PI) * cos(M_PI_4 / beta));
    return (sin(M_PI * time * (1 - beta)) + edge * cos(M_PI * time * (1 + beta))) /
           (M_PI * time * (1 - edge * edge));
}

static int shape_taps(struct lowering *lowering, struct coefficients *taps)
{
    static const char *const others[] = {"taps", "per", "cutoff", "width", "type", "atten"};
    double rate_hz, symbol_hz, beta, span, energy = 0;
    int shape;
    for (size_t i = 0; i < ARRAY_LENGTH(others); i++)
        if (arg_refuse_with(lowering, others[i], "shape") < 0)
            return -EINVAL;
    if (arg_choice(lowering, "shape", (const char *const[]){"rrc", NULL}, &shape) < 0 ||
        arg_positive(lowering, "symbol_rate", "Hz", &symbol_hz) < 0 ||
        arg_number(lowering, "beta", "", &beta) < 0 || arg_positive(lowering, "span", "", &span) < 0 ||
        lowering_rate(lowering, &rate_hz) < 0)
        return -EINVAL;
    if (beta < 0 || beta > 1)
        return lowering_fail(lowering, "beta must be from 0 to 1");
    if (symbol_hz > rate_hz)
        return lowering_fail(lowering, "symbol_rate must not be above the sample rate");
    double side = floor(span * rate_hz / symbol_hz / 2 + 1e-9);
    if (filtering_allocate(lowering, 2 * side + 1, "shorten span, or decimate first", taps) < 0)
        return lowering->error->code;
    if (program_is_draft(&lowering->program))
        return 0;
    for (int64_t k = 0; k < taps->count; k++) {
        double tap = root_raised_cosine(((double)k - side) * symbol_hz / rate_hz, beta);
        taps->values[k] = tap;
        energy += tap * tap;
    }
    filtering_scale(taps, 1 / sqrt(energy));
    return 0;
}

static int design_taps(struct lowering *lowering, struct coefficients *taps)
{
    enum filter_type type;
    if (!arg_given(lowering, "cutoff"))
        return lowering_fail(lowering, "give taps=VALUES, or cutoff=HZ and width=HZ");
    if (arg_refuse_with(lowering, "per", "cutoff") < 0 || filtering_read_type(lowering, &type) < 0)
        return -EINVAL;
    return filtering_design(lowering, type, 1, taps);
}

static int choose_taps(struct lowering *lowering, struct filter_table *table)
{
    bool is_shaped = arg_given(lowering, "shape");
    if (!is_shaped &&
        (arg_given(lowering, "symbol_rate") || arg_given(lowering, "beta") || arg_given(lowering, "span")))
        return lowering_fail(lowering, "symbol_rate, beta and span need shape=rrc");
    if (!is_shaped && arg_given(lowering, "taps"))
        return read_taps(lowering, table);
    int status = (is_shaped ? shape_taps : design_taps)(lowering, &table->taps);
    table->length = table->taps.count;
    table->routing = routing_fan(1);
    return status;
}

static int fir_lower(struct lowering *lowering)
{
    static const char *const alignments[] = {"causal", "center", NULL};
    struct filter_table table = {0};
    int centred = !arg_given(lowering, "taps");
    if ((arg_given(lowering, "align") && arg_choice(lowering, "align", alignments, &centred) < 0) ||
        choose_taps(lowering, &table) < 0)
        return lowering->error->code;
    return filtering_append_table(lowering, &table, centred ? (table.length - 1) / 2 : 0);
}

static const struct op_param fir_params[] = {
    {"taps", "VALUES", NULL, "real or complex, as a list or @file. A table's rows add the axis `filter`"},
    {"per", "AXIS", NULL, "instead, row i serves index i of this axis"},
    {"align", "causal|center", NULL, "given taps are causal by default, and designed ones centred"},
    {"cutoff", "HZ[,HZ]", NULL, "design a Kaiser filter with this middle of its transition"},
    {"width", "HZ", NULL, "the width of that transition"},
    {"type", FILTER_TYPES, "lowpass", "what the design passes"},
    {"atten", "DB", "60", "its stop-band attenuation"},
    {"shape", "rrc", NULL, "or: a root raised cosine of unit energy"},
    {"symbol_rate", "HZ", NULL, "its symbols a second"},
    {"beta", "NUMBER", "0.35", "its excess bandwidth, from 0 to 1"},
    {"span", "NUMBER", "11", "its length in symbols"},
    EDGE_PARAM,
    NAME_PARAM("filter"),
    {0},
};

const struct op op_fir = {
    .name = "fir",
    .summary = "Filter with given taps, or design a filter from its band edges",
    .definition = "S.lfilter(taps, 1, x); centred, S.convolve(x, taps, 'same')",
    .example = "fir cutoff=15k width=4k",
    .params = fir_params,
    .lower = fir_lower,
};
