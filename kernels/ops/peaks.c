#include <float.h>
#include <inttypes.h>

#include "kernels/lowering/op.h"
#include "kernels/stages/peaks.h"

#define MOST_LENGTH ((int64_t)1 << 24) /* float32 holds every index of such an axis */
#define MOST_BOX_CELLS ((int64_t)1 << 20)

_Static_assert(PEAKS_AXES == MOST_AXES, "every axis of an item can be searched");

/* Rounded down, so that a float32 is above it just when it is above what was written. */
static int read_threshold(struct lowering *lowering, float *threshold)
{
    double value;
    *threshold = -INFINITY;
    if (!arg_given(lowering, "threshold"))
        return 0;
    if (lowering->signal.unit == UNIT_DB) {
        if (arg_number(lowering, "threshold", "dB", &value) < 0)
            return -EINVAL;
    } else if ((arg_has_unit(lowering, "threshold", "dB") &&
                lowering_need_unit(lowering, "what a threshold in dB stands for") < 0) ||
               arg_level(lowering, "threshold", signal_holds_power(&lowering->signal), &value) < 0) {
        return -EINVAL;
    }
    if (fabs(value) > FLT_MAX)
        return lowering_fail(lowering, "a threshold of %g is outside the range of float32", value);
    *threshold = (float)value > value ? nextafterf((float)value, -INFINITY) : (float)value;
    return 0;
}

/* Fills in the geometry. A radius that reaches past every axis is cut short. */
static int lay_out(struct lowering *lowering, const int *axes, int64_t radius, struct peaks *peaks)
{
    const struct signal *signal = &lowering->signal;
    int64_t box_cells = 1;
    unsigned searched = 0;
    for (int i = 0; i < PEAKS_AXES; i++)
        peaks->axes[i] = (struct line){1, 1};
    for (int i = 0; i < peaks->rank; i++) {
        const struct axis *axis = &signal->axes[axes[i]];
        if (axis->length > MOST_LENGTH)
            return error_set(lowering->error, -E2BIG,
                             "the axis '%s' is past the limit of %" PRId64
                             " cells, which keeps indices exact",
                             axis->label.name, MOST_LENGTH);
        peaks->axes[PEAKS_AXES - peaks->rank + i] = signal_line(signal, axes[i]);
        peaks->radius = (int)max64(peaks->radius, min64(radius, axis->length - 1));
        box_cells *= min64(2 * radius + 1, axis->length);
        searched |= 1U << axes[i];
    }
    if (box_cells > MOST_BOX_CELLS)
        return error_set(lowering->error, -E2BIG, "a box of %" PRId64 " cells is past the limit of %" PRId64,
                         box_cells, MOST_BOX_CELLS);
    peaks->cells = signal_lattice(signal, searched);
    peaks->searches = signal_lattice(signal, ~searched);
    return 0;
}

static int describe_table(struct signal *signal, const int *axes, const struct peaks *peaks,
                          struct error *error)
{
    if (signal->rank - peaks->rank + 2 > MOST_AXES)
        return error_set(error, -EINVAL, "the table adds 2 axes, so at most %d can be left out of the search",
                         MOST_AXES - 2);
    signal->searched_rank = peaks->rank;
    for (int i = 0; i < peaks->rank; i++)
        signal->searched[i] = signal->axes[axes[i]];
    for (int axis = signal->rank - 1; axis >= 0; axis--)
        for (int i = 0; i < peaks->rank; i++)
            if (axes[i] == axis)
                signal_remove_axis(signal, axis);
    signal->axes[signal->rank++] = (struct axis){.label = {"peak", AXIS_INDEX, 1}, .length = peaks->count};
    signal->axes[signal->rank++] =
        (struct axis){.label = {"field", AXIS_INDEX, 1}, .length = 1 + peaks->rank};
    return 0;
}

static int peaks_lower(struct lowering *lowering)
{
    struct peaks peaks = {.rank = MOST_AXES};
    int64_t count, radius;
    int axes[MOST_AXES];
    if (lowering_need_real(lowering, "peaks") < 0 || arg_count(lowering, "count", PEAKS_MOST, &count) < 0 ||
        read_threshold(lowering, &peaks.threshold) < 0 ||
        arg_whole(lowering, "radius", 0, MOST_LENGTH, &radius) < 0 ||
        arg_axes(lowering, "axis", MOST_AXES, axes, &peaks.rank) < 0)
        return -EINVAL;
    peaks.count = (int)count;
    if (lay_out(lowering, axes, radius, &peaks) < 0 ||
        describe_table(&lowering->signal, axes, &peaks, lowering->error) < 0)
        return lowering->error->code;
    lowering->made_axis = lowering->signal.rank - 2;
    return peaks_append(&lowering->program, peaks);
}

static const struct op_param peaks_params[] = {
    {"count", "N", NULL, "rows of the table; those not used are NaN"},
    {"threshold", "NUMBER|DB", NULL, "what a peak must be above, in the signal's unit or in dB"},
    {"radius", "N", "1", "cells on each side that a peak must top"},
    {"axis", "AXIS[,AXIS...]", NULL, "the axes to search, in the order of their columns; by default, all"},
    NAME_PARAM("peak"),
    {0},
};

const struct op op_peaks = {
    .name = "peaks",
    .summary = "List the strongest local maxima of each item",
    .definition =
        "rows of [value, *indices], strongest first, for cells that are the first maximum of their box",
    .example = "psd size=1024 | peaks count=5",
    .params = peaks_params,
    .lower = peaks_lower,
};
