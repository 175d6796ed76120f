#include <complex.h>

#include "kernels/lowering/op.h"
#include "kernels/stages/cfar.h"

/* What the arguments say, in the order written. */
struct box {
    int rank;
    int axes[2];
    struct coefficients train, guard;
};

static int read_cells(struct lowering *lowering, const char *key, struct coefficients *cells)
{
    if (arg_values(lowering, key, "", 2, cells) < 0)
        return lowering->error->code;
    for (int64_t i = 0; i < cells->count; i++)
        if (cells->is_complex || creal(cells->values[i]) < 0 || fmod(creal(cells->values[i]), 1) != 0)
            return lowering_fail(lowering, "%s counts cells, so it takes whole numbers from 0", key);
    return 0;
}

/* A single number serves both axes. */
static double cells_along(const struct coefficients *cells, int i)
{
    return creal(cells->values[i % cells->count]);
}

static int read_box(struct lowering *lowering, struct box *box)
{
    if (read_cells(lowering, "train", &box->train) < 0 || read_cells(lowering, "guard", &box->guard) < 0)
        return lowering->error->code;
    int written = (int)max64(box->train.count, box->guard.count);
    box->rank = written;
    if (arg_axes(lowering, "axis", 2, box->axes, &box->rank) < 0)
        return -EINVAL;
    if (box->rank < written)
        return lowering_fail(lowering, "train or guard has two values, but there is only one axis for them");
    if (cells_along(&box->train, 0) + cells_along(&box->train, 1) == 0)
        return lowering_fail(lowering, "there are no training cells; train must be above 0 along some axis");
    for (int i = 0; i < box->rank; i++)
        if (cells_along(&box->train, i) + cells_along(&box->guard, i) > CFAR_MOST_REACH)
            return error_set(lowering->error, -E2BIG,
                             "train + guard is past the limit of %d cells on each side", CFAR_MOST_REACH);
    return 0;
}

static struct cfar_axis axis_of_box(const struct signal *signal, const struct box *box, int i)
{
    return (struct cfar_axis){signal_line(signal, box->axes[i]), (int)cells_along(&box->train, i),
                              (int)cells_along(&box->guard, i)};
}

/* A single axis is paired with one that the box does not extend along, to make the columns consecutive. */
static struct cfar lay_out(const struct signal *signal, const struct box *box)
{
    int outer = box->rank == 2 && box->axes[1] < box->axes[0];
    struct cfar_axis first = axis_of_box(signal, box, outer);
    unsigned before = (1U << box->axes[outer]) - 1;
    if (box->rank == 2)
        return (struct cfar){first, axis_of_box(signal, box, !outer),
                             signal_lattice(signal, ~(1U << box->axes[0] | 1U << box->axes[1]))};
    if (first.line.stride > 1)
        return (struct cfar){first, {.line = {first.line.stride, 1}}, signal_lattice(signal, before)};
    return (struct cfar){{.line = {1, 1}}, first, signal_lattice(signal, before)};
}

static int cfar_lower(struct lowering *lowering)
{
    struct box box;
    if (lowering_need_real(lowering, "level to compare") < 0 || read_box(lowering, &box) < 0)
        return lowering->error->code;
    if (lowering->signal.unit == UNIT_DB)
        lowering_warn(lowering, "it divides decibels by decibels; put it before 'db'");
    signal_detect(&lowering->signal, UNIT_POWER);
    return cfar_append(&lowering->program, lay_out(&lowering->signal, &box));
}

static const struct op_param cfar_params[] = {
    {"train", "N[,N]", NULL, "training cells on each side, along each axis"},
    {"guard", "N[,N]", NULL, "cells on each side that are left out, between those and the cell"},
    {"axis", "AXIS[,AXIS]", NULL, "the axes of the box; by default, the last one or two"},
    {0},
};

const struct op op_cfar = {
    .name = "cfar",
    .summary = "Each cell over the mean of the cells around it",
    .definition = "x / mean(training cells), and 0 where that is 0; whole two-sided FFT axes wrap",
    .example = "psd size=1024 average=10 | cfar train=16 guard=2",
    .params = cfar_params,
    .lower = cfar_lower,
};
