#include "kernels/ops/filtering.h"

static int read_taps(struct lowering *lowering, struct filter_table *table)
{
    if (arg_refuse_with(lowering, "type", "taps") < 0 || filtering_refuse_design(lowering) < 0)
        return -EINVAL;
    return filtering_read_table(lowering, "taps", "filter", table);
}

static int design_taps(struct lowering *lowering, struct filter_table *table)
{
    enum filter_type type;
    if (!arg_given(lowering, "cutoff"))
        return lowering_fail(lowering, "give taps=VALUES, or cutoff=HZ and width=HZ");
    if (arg_refuse_with(lowering, "per", "cutoff") < 0 || filtering_read_type(lowering, &type) < 0 ||
        filtering_design(lowering, type, 1, &table->taps) < 0)
        return lowering->error->code;
    table->length = table->taps.count;
    table->routing = routing_fan(1);
    return 0;
}

static int fir_lower(struct lowering *lowering)
{
    static const char *const alignments[] = {"causal", "center", NULL};
    struct filter_table table = {0};
    int centred = !arg_given(lowering, "taps");
    if ((arg_given(lowering, "align") && arg_choice(lowering, "align", alignments, &centred) < 0) ||
        (arg_given(lowering, "taps") ? read_taps : design_taps)(lowering, &table) < 0)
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
