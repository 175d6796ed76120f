#include "kernels/ops/filtering.h"

static int fir_lower(struct lowering *lowering)
{
    static const char *const types[] = {"lowpass", "highpass", "bandpass", "bandstop", NULL};
    static const char *const alignments[] = {"causal", "center", NULL};
    struct coefficients taps;
    int type, centred = !arg_given(lowering, "taps");
    if (centred && !arg_given(lowering, "cutoff"))
        return lowering_fail(lowering, "give taps=VALUES, or cutoff=HZ and width=HZ");
    if (arg_refuse_with(lowering, "type", "taps") < 0 || arg_choice(lowering, "type", types, &type) < 0 ||
        (arg_given(lowering, "align") && arg_choice(lowering, "align", alignments, &centred) < 0))
        return -EINVAL;
    int status = arg_given(lowering, "taps") ? filtering_given_taps(lowering, &taps)
                                             : filtering_design(lowering, (enum filter_type)type, 1, &taps);
    return status < 0 ? status : filtering_append(lowering, &taps, 1, 1, centred ? (taps.count - 1) / 2 : 0);
}

static const struct op_param fir_params[] = {
    {"taps", "VALUES", NULL, "real or complex coefficients, as a list or @file"},
    {"align", "causal|center", NULL, "given taps are causal by default, and designed ones centred"},
    {"cutoff", "HZ[,HZ]", NULL, "design a Kaiser filter with this middle of its transition"},
    {"width", "HZ", NULL, "the width of that transition"},
    {"type", "lowpass|highpass|bandpass|bandstop", "lowpass", "what the design passes"},
    {"atten", "DB", "60", "its stop-band attenuation"},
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
