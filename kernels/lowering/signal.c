#include "kernels/lowering/signal.h"

#include <stdio.h>
#include <string.h>

#include "base/suggest.h"

int signal_add_axis(struct signal *signal, struct axis axis, struct error *error)
{
    if (signal->rank == MOST_AXES)
        return error_set(error, -EINVAL, "an item can have at most %d axes", MOST_AXES);
    signal->axes[signal->rank++] = axis;
    return 0;
}

void signal_remove_axis(struct signal *signal, int axis)
{
    signal->rank--;
    memmove(signal->axes + axis, signal->axes + axis + 1,
            (size_t)(signal->rank - axis) * sizeof *signal->axes);
}

int signal_find_axis(const struct signal *signal, const char *name, struct error *error)
{
    if (signal->rank == 0)
        return error_set(error, -EINVAL, "its input has no axis but time; 'frame size=N' makes one");
    struct suggestion suggestion = {.typed = name};
    for (int i = signal->rank - 1; i >= 0; i--) {
        if (!name || strcmp(name, signal->axes[i].label.name) == 0)
            return i;
        suggestion_offer(&suggestion, signal->axes[i].label.name);
    }
    error_format(error, -EINVAL, "unknown axis '%.40s'", name);
    suggestion_append(&suggestion, error);
    return -EINVAL;
}

int64_t signal_stride(const struct signal *signal, int axis)
{
    int64_t stride = 1;
    for (int i = axis + 1; i < signal->rank; i++)
        stride *= signal->axes[i].length;
    return stride;
}

static bool is_two_sided(const struct axis *axis)
{
    return axis->label.is_spectrum && !axis->label.of_real;
}

struct line signal_line(const struct signal *signal, int axis)
{
    return (struct line){(int)signal->axes[axis].length, (int)signal_stride(signal, axis),
                         is_two_sided(&signal->axes[axis])};
}

struct lattice signal_lattice(const struct signal *signal, unsigned axes)
{
    _Static_assert(MOST_AXES <= 4, "a lattice has two groups of axes");
    struct lattice lattice = {.count = 1, .run = 1};
    for (int i = signal->rank - 1; i >= 0; i--) {
        struct line line = signal_line(signal, i);
        if (!(axes >> i & 1))
            continue;
        if (lattice.count == 1)
            lattice.step = line.stride;
        if (line.stride == lattice.run * lattice.step)
            lattice.run *= line.length;
        else if (lattice.count == lattice.run)
            lattice.jump = line.stride;
        lattice.count *= line.length;
    }
    return lattice;
}

void signal_detect(struct signal *signal, enum signal_unit unit)
{
    bool has_frequency = false;
    for (int i = 0; i < signal->rank; i++)
        has_frequency |= axis_is_frequency(&signal->axes[i]);
    signal->center_hz = has_frequency ? signal->center_hz : 0;
    signal->unit = unit;
    for (int i = 0; i < signal->rank; i++)
        signal->axes[i].label.detections++;
}

struct axis axis_of_time(const struct signal *signal, const char *name, int64_t length)
{
    struct axis axis = {.label = {.unit = AXIS_INDEX, .step = 1}, .length = length};
    if (signal_has_rate(signal))
        axis.label = (struct axis_label){.unit = AXIS_SECONDS, .step = 1 / ratio_to_double(signal->rate)};
    snprintf(axis.label.name, sizeof axis.label.name, "%s", name);
    return axis;
}

struct axis axis_transformed(struct axis axis, struct bins bins, bool of_real)
{
    static const enum axis_unit reciprocal[] = {[AXIS_INDEX] = AXIS_CYCLES,
                                                [AXIS_SECONDS] = AXIS_HERTZ,
                                                [AXIS_HERTZ] = AXIS_SECONDS,
                                                [AXIS_CYCLES] = AXIS_INDEX};
    /* Listed coordinates have no step, so their transform counts cycles from one index to the next. */
    enum axis_unit unit = axis.label.is_listed ? AXIS_INDEX : axis.label.unit;
    memmove(axis.before + 1, axis.before, (AXIS_HISTORY - 1) * sizeof *axis.before);
    axis.before[0] = axis.label;
    axis.label =
        (struct axis_label){"freq", reciprocal[unit], 1 / (axis.label.step * bins.size), true, of_real, bins};
    axis.length = bins.count;
    return axis;
}

struct axis axis_restored(struct axis axis)
{
    axis.length = axis.label.bins.size;
    axis.label = axis.before[0];
    memmove(axis.before, axis.before + 1, (AXIS_HISTORY - 1) * sizeof *axis.before);
    axis.before[AXIS_HISTORY - 1] = (struct axis_label){"frame", AXIS_INDEX, 1};
    return axis;
}

void axis_numbering(const struct axis *axis, int64_t *first, int64_t *wrap)
{
    bool two_sided = is_two_sided(axis);
    *first = two_sided && axis->label.bins.rotation ? -(axis->length / 2) : axis->label.first;
    *wrap = two_sided && !axis->label.bins.rotation ? (axis->length + 1) / 2 : axis->length;
}

const char *axis_unit_name(enum axis_unit unit)
{
    static const char *const names[] = {
        [AXIS_INDEX] = "", [AXIS_SECONDS] = "s", [AXIS_HERTZ] = "Hz", [AXIS_CYCLES] = "cycles/sample"};
    return names[unit];
}

static const char *const unit_names[] = {[UNIT_AMPLITUDE] = "amplitude", [UNIT_POWER] = "power",
                                         [UNIT_DENSITY] = "power/Hz",    [UNIT_DB] = "dB",
                                         [UNIT_RADIANS] = "rad",         NULL};

const char *signal_unit_name(enum signal_unit unit)
{
    return unit_names[unit];
}

int signal_unit_parse(const char *name, enum signal_unit *unit, struct error *error)
{
    int index = name && *name ? suggest_choose(name, unit_names, "unit", error) : UNIT_AMPLITUDE;
    *unit = index < 0 ? UNIT_AMPLITUDE : (enum signal_unit)index;
    return index < 0 ? index : 0;
}
