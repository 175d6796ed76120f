#include "kernels/lowering/signal.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/suggest.h"
#include "syntax/chain.h"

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

int signal_axis_named(const struct signal *signal, const char *name)
{
    int axis = signal->rank - 1;
    while (axis >= 0 && strcmp(name, signal->axes[axis].label.name) != 0)
        axis--;
    return axis;
}

int signal_find_axis(const struct signal *signal, const char *word, struct error *error)
{
    if (signal->rank == 0)
        return error_set(error, -EINVAL, "its input has no axis but time; 'frame size=N' makes one");
    if (!word)
        return signal->rank - 1;
    int named = signal_axis_named(signal, word);
    if (named >= 0)
        return named;
    char *end;
    long position = strtol(word, &end, 10);
    if (end != word && !*end) {
        if (position < -signal->rank || position >= signal->rank)
            return error_set(error, -EINVAL,
                             "there is no axis at position %.40s; those of an item are 0 to %d", word,
                             signal->rank - 1);
        return (int)modulo(position, signal->rank);
    }
    struct suggestion suggestion = {.typed = word};
    for (int i = signal->rank - 1; i >= 0; i--)
        suggestion_offer(&suggestion, signal->axes[i].label.name);
    error_format(error, -EINVAL, "unknown axis '%.40s'", word);
    suggestion_append(&suggestion, error);
    return -EINVAL;
}

int64_t signal_cells(const struct signal *signal)
{
    int64_t cells = 1;
    for (int i = 0; i < signal->rank; i++)
        cells = multiply_saturating(cells, signal->axes[i].length);
    return cells;
}

bool signal_has_frequency_axis(const struct signal *signal)
{
    for (int i = 0; i < signal->rank; i++)
        if (axis_is_frequency(&signal->axes[i]))
            return true;
    return false;
}

/* A frequency counts from the centre only if nothing tuned or framed the signal first: a Doppler axis, or
 * the spectrum of one of many receivers, does not. */
double signal_axis_origin(const struct signal *signal, int axis)
{
    for (int i = 0; i < axis; i++)
        if (signal_axis(signal, i)->label.unit != AXIS_INDEX)
            return 0;
    const struct axis *own = signal_axis(signal, axis);
    return own->label.unit == AXIS_HERTZ && axis_is_frequency(own) ? signal->center_hz : 0;
}

bool signal_change_rate(struct signal *signal, const struct reach *reach)
{
    if (reach_is_whole(reach)) {
        signal->rate = ratio_make(0, 1);
        signal->pace = ratio_make(1, 1);
        signal->is_per_record = true;
        return true;
    }
    struct ratio change = ratio_make(reach->per, reach->step);
    signal->lineage.delay *= ratio_to_double(change);
    if (!ratio_multiply(signal->pace, change, &signal->pace))
        signal->pace = ratio_make(0, 1);
    return ratio_multiply(signal->rate, change, &signal->rate);
}

void signal_narrow_band(struct signal *signal)
{
    struct lineage *lineage = &signal->lineage;
    bool is_plain = signal_has_rate(signal) && !lineage->is_detected;
    for (int i = 0; i < signal->rank; i++)
        is_plain &= strcmp(signal->axes[i].label.name, "channel") == 0;
    if (!is_plain)
        return;
    double middle_hz = (signal->center_hz - lineage->moved_hz) * (lineage->is_mirrored ? -1 : 1);
    lineage->low_hz = fmax(lineage->low_hz, middle_hz - ratio_to_double(signal->rate) / 2);
    lineage->high_hz = fmin(lineage->high_hz, middle_hz + ratio_to_double(signal->rate) / 2);
}

bool signal_has_same_rate(const struct signal *a, const struct signal *b)
{
    return a->is_per_record == b->is_per_record && signal_has_rate(a) == signal_has_rate(b) &&
           a->pace.numerator != 0 && a->pace.numerator == b->pace.numerator &&
           a->pace.denominator == b->pace.denominator;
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
    if (!signal_has_frequency_axis(signal))
        signal->center_hz = 0;
    signal->unit = unit;
    signal->lineage.is_detected = true;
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

struct axis axis_transformed(const struct signal *signal, struct axis axis, struct bins bins, bool of_real)
{
    static const enum axis_unit reciprocal[] = {[AXIS_INDEX] = AXIS_CYCLES,
                                                [AXIS_SECONDS] = AXIS_HERTZ,
                                                [AXIS_HERTZ] = AXIS_SECONDS,
                                                [AXIS_CYCLES] = AXIS_INDEX};
    /* Listed coordinates have no step, so their transform counts cycles from one index to the next. */
    enum axis_unit unit = axis.label.is_listed ? AXIS_INDEX : axis.label.unit;
    memmove(axis.before + 1, axis.before, (AXIS_HISTORY - 1) * sizeof *axis.before);
    axis.before[0] = axis.label;
    axis.label = (struct axis_label){.name = "freq",
                                     .unit = reciprocal[unit],
                                     .step = 1 / (axis.label.step * bins.size),
                                     .is_spectrum = true,
                                     .of_real = of_real,
                                     .bins = bins};
    for (int i = 0; i < signal->rank; i++)
        axis.label.follows_real |=
            !of_real && signal->axes[i].label.is_spectrum && signal->axes[i].label.of_real;
    axis.length = bins.count;
    return axis;
}

struct axis axis_restored(struct axis axis)
{
    axis.length = axis.label.bins.size;
    axis.label = axis.before[0];
    memmove(axis.before, axis.before + 1, (AXIS_HISTORY - 1) * sizeof *axis.before);
    axis.before[AXIS_HISTORY - 1] = AXIS_FORGOTTEN;
    return axis;
}

void axis_numbering(const struct axis *axis, int64_t *first, int64_t *wrap)
{
    bool two_sided = is_two_sided(axis);
    *first = two_sided && axis->label.bins.rotation ? -(axis->length / 2) : axis->label.first;
    *wrap = two_sided && !axis->label.bins.rotation ? (axis->length + 1) / 2 : axis->length;
}

int axis_name_set(struct axis_label *label, const char *name, struct error *error)
{
    if (!*name || name[strspn(name, NAME_LETTERS)] || strlen(name) >= sizeof label->name)
        return error_set(error, -EINVAL, "a name is up to %d letters, digits and underscores",
                         AXIS_NAME_BYTES - 1);
    snprintf(label->name, sizeof label->name, "%s", name);
    return 0;
}

static const char *const axis_unit_names[] = {
    [AXIS_INDEX] = "", [AXIS_SECONDS] = "s", [AXIS_HERTZ] = "Hz", [AXIS_CYCLES] = "cycles/sample", NULL};

const char *axis_unit_name(enum axis_unit unit)
{
    return axis_unit_names[unit];
}

int axis_unit_parse(const char *name, enum axis_unit *unit, struct error *error)
{
    int index = suggest_choose(name, axis_unit_names, "unit", error);
    *unit = index < 0 ? AXIS_INDEX : (enum axis_unit)index;
    return index < 0 ? index : 0;
}

static const char *const unit_names[] = {[UNIT_AMPLITUDE] = "amplitude",
                                         [UNIT_POWER] = "power",
                                         [UNIT_DENSITY] = "power/Hz",
                                         [UNIT_DB] = "dB",
                                         [UNIT_RADIANS] = "rad",
                                         [UNIT_UNKNOWN] = "unknown",
                                         NULL};

const char *signal_unit_name(enum signal_unit unit)
{
    return unit_names[unit];
}

int signal_unit_parse(const char *name, enum signal_unit *unit, struct error *error)
{
    int index = *name ? suggest_choose(name, unit_names, "unit", error) : UNIT_AMPLITUDE;
    *unit = index < 0 ? UNIT_AMPLITUDE : (enum signal_unit)index;
    return index < 0 ? index : 0;
}
