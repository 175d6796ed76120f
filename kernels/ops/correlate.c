#include <complex.h>

#include "kernels/ops/filtering.h"

static int correlate_lower(struct lowering *lowering)
{
    struct filter_table table;
    if (filtering_read_table(lowering, "template", "template", &table) < 0)
        return lowering->error->code;
    for (int64_t k = 0; k < table.taps.count; k++)
        table.taps.values[k] = conj(table.taps.values[k]);
    for (int64_t first = 0; first < table.taps.count; first += table.length)
        filtering_reverse(&(struct coefficients){.values = table.taps.values + first, .count = table.length});
    return filtering_append_table(lowering, &table, table.length - 1);
}

static const struct op_param correlate_params[] = {
    {"template", "VALUES", NULL,
     "what to look for, as a list or @file. A table's rows add the axis `template`"},
    {"per", "AXIS", NULL, "instead, row i serves index i of this axis"},
    NAME_PARAM("template"),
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
