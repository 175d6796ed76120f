#include <complex.h>

#include "kernels/design/window.h"
#include "kernels/ops/filtering.h"

#define KAISER_BETA 8

/* One filter gives both terms: its taps are a unit impulse plus 1j*g. */
static int hilbert_lower(struct lowering *lowering)
{
    struct coefficients taps;
    int64_t length;
    if (arg_count(lowering, "length", MOST_TAPS, &length) < 0)
        return -EINVAL;
    if (length % 2 == 0)
        return lowering_fail(lowering, "length must be odd, so that the filter has a centre");
    if (program_coefficients(&lowering->program, length, &taps) < 0)
        return lowering->error->code;

    int64_t centre = length / 2;
    if (!program_is_draft(&lowering->program))
        window_kaiser(KAISER_BETA, taps.values, length);
    for (int64_t k = -centre; k <= centre; k++)
        taps.values[centre + k] *= k % 2 ? 2 * I / (M_PI * (double)k) : 0;
    taps.values[centre] = 1;
    taps.is_complex = true;
    return filtering_append(lowering, &taps, 1, 1, centre);
}

static const struct op_param hilbert_params[] = {
    {"length", "N", "255", "taps, an odd number; 255 are good from 0.01 to 0.49 of the rate"},
    EDGE_PARAM,
    {0},
};

const struct op op_hilbert = {
    .name = "hilbert",
    .summary = "Analytic signal: remove the negative frequencies",
    .definition = "x + 1j*S.convolve(x, g, 'same'), g[k] = 2/(pi*k) * kaiser(length, 8) for odd k",
    .example = "real | hilbert | magnitude",
    .params = hilbert_params,
    .lower = hilbert_lower,
};
