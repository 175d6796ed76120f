/* What is done for every operator, around its own lowering. */
#include "kernels/lowering/op.h"

/* Through the stages from `first` on that lead to `stage`. The sources of a join all have one rate. */
static bool follow_rate(struct signal *signal, const struct graph *graph, int first, int stage)
{
    return stage < first || (follow_rate(signal, graph, first, graph->stages[stage].sources[0]) &&
                             signal_change_rate(signal, &graph->stages[stage].reach));
}

/* The rate follows from the stages from `first` on, and only cross power is complex, so no operator has to
 * see to either. `rank` is that of its input. */
static int follow_stages(struct lowering *lowering, int first, int rank)
{
    struct signal *signal = &lowering->signal;
    double rate_hz = ratio_to_double(signal->rate);
    if (lowering->made_rate.numerator > 0) {
        signal->lineage.delay *= ratio_to_double(lowering->made_rate) / rate_hz;
        signal->rate = signal->pace = lowering->made_rate;
    } else if (!follow_rate(signal, &lowering->program.graph, first, lowering->program.current)) {
        return lowering_fail(lowering, "the sample rate can no longer be kept exact");
    }
    /* A shift only turns the band round. It is a lower rate, or one bin of many, that cuts it. */
    if (ratio_to_double(signal->rate) < rate_hz || signal->rank < rank)
        signal_narrow_band(signal);
    signal->is_cross_power &= signal_holds_power(signal);
    if (lowering_is_complex(lowering) && !signal->is_cross_power &&
        (signal_holds_power(signal) || signal->unit == UNIT_UNKNOWN))
        signal->unit = UNIT_AMPLITUDE;
    return 0;
}

static int name_made_axis(struct lowering *lowering)
{
    const char *name;
    if (!arg_given(lowering, "name") || arg_text(lowering, "name", &name) < 0)
        return 0;
    if (lowering->made_axis < 0)
        return lowering_fail(lowering, "it makes no axis here, so there is none for name= to name");
    return axis_name_set(&lowering->signal.axes[lowering->made_axis].label, name, lowering->error);
}

int op_apply(const struct op *op, const struct clause *clause, struct lowering *lowering)
{
    int first = lowering->program.graph.count, rank = lowering->signal.rank;
    lowering->op = op;
    lowering->clause = clause;
    lowering->made_axis = -1;
    lowering->made_rate = (struct ratio){0, 1};
    lowering->signal.searched_rank = 0;
    if (op->lower(lowering) < 0 || name_made_axis(lowering) < 0 || follow_stages(lowering, first, rank) < 0)
        return lowering->error->code;
    return 0;
}
