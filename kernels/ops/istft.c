#include <complex.h>
#include <inttypes.h>

#include "kernels/ops/composite.h"
#include "kernels/ops/framing.h"
#include "kernels/stages/overlap.h"

/* The argument axis, or else the last that `stft` made. */
static int find_axis(struct lowering *lowering, int *index)
{
    const struct axis *axes = lowering->signal.axes;
    if (arg_axis(lowering, "axis", index) < 0)
        return -EINVAL;
    for (int i = *index; !arg_given(lowering, "axis") && i >= 0 && !axes[*index].label.framing.size; i--)
        *index = axes[i].label.framing.size ? i : *index;
    if (!axes[*index].label.is_spectrum || !axes[*index].label.framing.size)
        return lowering_fail(lowering, "the axis '%s' is not a whole spectrum from 'stft'",
                             axes[*index].label.name);
    return 0;
}

/* The argument window, or else that of the `stft`, read as if it had been typed here. */
static int read_window(struct lowering *lowering, struct framing framing, struct coefficients *window)
{
    const struct clause *typed = lowering->clause;
    struct clause clause = *typed;
    const char *text = lowering->listing->texts + framing.window;
    if (!arg_given(lowering, "window") && !*text)
        return lowering_fail(
            lowering, "the window of the 'stft' was an array, which a result does not keep; give window=");
    if (!arg_given(lowering, "window"))
        clause.arguments[clause.argument_count++] = (struct argument){"window", text};
    /* A draft needs its values too, since they may be refused. */
    struct effort effort = lowering->program.effort;
    lowering->clause = &clause;
    lowering->program.effort.draft_past_bytes = 0;
    int status = framing_window(lowering, framing.size, window);
    lowering->clause = typed;
    lowering->program.effort = effort;
    return status;
}

/* S.check_NOLA. */
static int check_overlap(struct lowering *lowering, const struct coefficients *window, int64_t hop)
{
    for (int64_t phase = 0; phase < hop; phase++) {
        double weight = 0;
        for (int64_t j = phase; j < window->count; j += hop)
            weight += creal(window->values[j]) * creal(window->values[j]);
        if (weight <= OVERLAP_LEAST_WEIGHT)
            return lowering_fail(
                lowering,
                "with a hop of %" PRId64 ", its window of %" PRId64
                " leaves out some items (S.check_NOLA); give 'stft' a smaller hop or another window",
                hop, window->count);
    }
    return 0;
}

static int istft_lower(struct lowering *lowering)
{
    struct signal *signal = &lowering->signal;
    struct coefficients window;
    double gain = 1;
    int index;
    if (find_axis(lowering, &index) < 0)
        return -EINVAL;
    struct framing framing = signal->axes[index].label.framing;
    if (read_window(lowering, framing, &window) < 0 || check_overlap(lowering, &window, framing.hop) < 0 ||
        (framing.is_scaled && framing_sum(lowering, &window, &gain) < 0) ||
        composite_lower_with(lowering, NULL, "ifft axis=%d", index - signal->rank) < 0)
        return lowering->error->code;
    struct overlap overlap = {.size = (int)framing.size,
                              .hop = (int)framing.hop,
                              .pad = framing.is_centred ? (int)framing.size / 2 : 0,
                              .length = (int)signal->axes[index].length,
                              .inner = (int)signal_stride(signal, index),
                              .gain = (float)gain};
    signal_remove_axis(signal, index);
    signal->unit = UNIT_AMPLITUDE;
    return overlap_append(&lowering->program, overlap, &window);
}

static const struct op_param istft_params[] = {
    {"axis", "AXIS", NULL, "the spectrum; by default, the last axis that `stft` made"},
    {"window", "WINDOW", NULL,
     "by default, that of the `stft`. An array has to be given again in another chain"},
    {0},
};

const struct op op_istft = {
    .name = "istft",
    .summary = "Undo an stft, also after its values have been changed",
    .definition = "S.istft, with the size, hop, window, centring and scaling of the stft that made the axis",
    .example = "stft size=256 center=true | expr x * (abs(x) > 0) | istft",
    .params = istft_params,
    .lower = istft_lower,
};
