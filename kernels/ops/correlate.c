#include <complex.h>

#include "kernels/ops/filtering.h"

static int correlate_lower(struct lowering *lowering)
{
    struct coefficients taps;
    if (arg_values(lowering, "template", "", MOST_TAPS, &taps) < 0)
        return lowering->error->code;
    filtering_reverse(&taps);
    for (int64_t k = 0; k < taps.count; k++)
        taps.values[k] = conj(taps.values[k]);
    return filtering_append(lowering, &taps, 1, 1, taps.count - 1);
}

static const struct op_param correlate_params[] = {
    {"template", "VALUES", NULL, "what to look for, as a list or @file"},
    {0},
};

const struct op op_correlate = {
    .name = "correlate",
    .summary = "Matched filter: peaks where the template starts",
    .definition = "S.correlate(x, template, 'full')[len(template)-1:]",
    .example = "correlate template=1,1,1,-1,1",
    .params = correlate_params,
    .lower = correlate_lower,
};
