#include <complex.h>
#include <inttypes.h>

#include "kernels/lowering/op.h"
#include "kernels/stages/gather.h"
#include "kernels/stages/take.h"

#define MOST_INDEX ((int64_t)1 << 53)
#define MOST_PICKED                                                                                          \
    ((int64_t)1 << 20)                   /* indices that are not one run, since their coordinates are listed \
                                          */
#define MOST_SEARCHES ((int64_t)1 << 28) /* coordinates asked for, times the axis's length */

/* The indices that are kept, in their order. */
struct selection {
    int axis;
    int64_t count;
    int64_t first, step;      /* they are evenly spaced, */
    struct coefficients list; /* unless there is this */
};

static int64_t selected(const struct selection *selection, int64_t i)
{
    return selection->list.values ? (int64_t)creal(selection->list.values[i])
                                  : selection->first + i * selection->step;
}

/* ---- By coordinate ---- */

static bool has_coordinate(const struct lowering *lowering, const char *key)
{
    return arg_has_unit(lowering, key, "Hz") || arg_has_unit(lowering, key, "s");
}

static int check_unit(struct lowering *lowering, const struct axis *axis, const char *key)
{
    const char *unit = axis_unit_name(axis->label.unit);
    if (*unit && arg_has_unit(lowering, key, unit))
        return arg_need_unit(lowering, key, unit);
    return lowering_fail(lowering, "%s: the axis '%s' is not in %s, but in %s", key, axis->label.name,
                         arg_has_unit(lowering, key, "Hz") ? "Hz" : "seconds", *unit ? unit : "indices");
}

static double coordinate(const struct lowering *lowering, int axis, int64_t index)
{
    return signal_axis_origin(&lowering->signal, axis) +
           listing_coordinate(lowering->listing, &lowering->signal.axes[axis], index);
}

struct extremes {
    double least, most;
};

static struct extremes extremes_of(const struct lowering *lowering, int axis)
{
    struct extremes extremes = {INFINITY, -INFINITY};
    for (int64_t i = 0; i < lowering->signal.axes[axis].length; i++) {
        double at = coordinate(lowering, axis, i);
        extremes = (struct extremes){fmin(extremes.least, at), fmax(extremes.most, at)};
    }
    return extremes;
}

static int refuse_outside(struct lowering *lowering, int axis, const char *what)
{
    const struct axis_label *label = &lowering->signal.axes[axis].label;
    struct extremes extremes = extremes_of(lowering, axis);
    return lowering_fail(lowering, "%s; the axis '%s' runs from %.12g to %.12g %s", what, label->name,
                         extremes.least, extremes.most, axis_unit_name(label->unit));
}

/* One that is not given stays as it is. The margin lets a coordinate meet a bound that it was rounded from.
 */
static int read_coordinate_bound(struct lowering *lowering, const struct axis *axis, const char *key,
                                 double *bound)
{
    if (!arg_given(lowering, key))
        return 0;
    if (!has_coordinate(lowering, key))
        return lowering_fail(lowering,
                             "%s has no unit, so it is an index; give both bounds a unit, or neither", key);
    if (check_unit(lowering, axis, key) < 0 ||
        arg_number(lowering, key, axis_unit_name(axis->label.unit), bound) < 0)
        return -EINVAL;
    *bound -= 1e-14 * fabs(*bound);
    return 0;
}

static int select_between(struct lowering *lowering, struct selection *selection)
{
    const struct axis *axis = &lowering->signal.axes[selection->axis];
    double from = -INFINITY, to = INFINITY;
    if (read_coordinate_bound(lowering, axis, "from", &from) < 0 ||
        read_coordinate_bound(lowering, axis, "to", &to) < 0)
        return -EINVAL;
    if (selection->step < 0)
        return lowering_fail(lowering, "with bounds that have a unit, step must be above 0");
    if (program_coefficients(&lowering->program, axis->length, &selection->list) < 0)
        return lowering->error->code;
    for (int64_t i = 0, inside = 0; i < axis->length; i++) {
        double at = coordinate(lowering, selection->axis, i);
        if (at >= from && at < to && inside++ % selection->step == 0)
            selection->list.values[selection->count++] = (double)i;
    }
    return selection->count ? 0
                            : refuse_outside(lowering, selection->axis, "nothing lies between the bounds");
}

/* Each of the list becomes the index of the nearest coordinate. It may lie half a spacing past either end. */
static int find_nearest(struct lowering *lowering, struct selection *selection)
{
    int64_t length = lowering->signal.axes[selection->axis].length;
    struct extremes extremes = extremes_of(lowering, selection->axis);
    double margin = fmax((extremes.most - extremes.least) / (double)max64(length - 1, 1) / 2,
                         1e-14 * fabs(extremes.most));
    if (selection->count * length > MOST_SEARCHES)
        return error_set(lowering->error, -E2BIG,
                         "that is too many coordinates for so long an axis; give indices");
    for (int64_t i = 0; i < selection->count; i++) {
        double wanted = creal(selection->list.values[i]), least = INFINITY;
        if (wanted < extremes.least - margin || wanted > extremes.most + margin)
            return refuse_outside(lowering, selection->axis, "index lies outside");
        for (int64_t index = 0; index < length; index++) {
            double distance = fabs(coordinate(lowering, selection->axis, index) - wanted);
            selection->list.values[i] = distance < least ? (double)index : selection->list.values[i];
            least = fmin(least, distance);
        }
    }
    return 0;
}

/* ---- By index ---- */

/* One end of a slice, as Python takes it. Going backwards, it may stop before index 0. */
static int read_bound(struct lowering *lowering, const char *key, int64_t length, bool is_backwards,
                      int64_t *bound)
{
    if (!arg_given(lowering, key))
        return 0;
    if (arg_whole(lowering, key, -MOST_INDEX, MOST_INDEX, bound) < 0)
        return -EINVAL;
    *bound = clamp64(*bound < 0 ? *bound + length : *bound, -is_backwards, length - is_backwards);
    return 0;
}

static int select_slice(struct lowering *lowering, struct selection *selection)
{
    const struct axis *axis = &lowering->signal.axes[selection->axis];
    if (arg_whole(lowering, "step", -MOST_INDEX, MOST_INDEX, &selection->step) < 0)
        return -EINVAL;
    if (selection->step == 0)
        return lowering_fail(lowering, "step must not be 0");
    if (has_coordinate(lowering, "from") || has_coordinate(lowering, "to"))
        return select_between(lowering, selection);
    bool is_backwards = selection->step < 0;
    int64_t end = is_backwards ? -1 : axis->length;
    selection->first = is_backwards ? axis->length - 1 : 0;
    if (read_bound(lowering, "from", axis->length, is_backwards, &selection->first) < 0 ||
        read_bound(lowering, "to", axis->length, is_backwards, &end) < 0)
        return -EINVAL;
    int64_t distance = is_backwards ? selection->first - end : end - selection->first;
    if (distance <= 0)
        return lowering_fail(lowering, "the slice is empty; the axis '%s' has %" PRId64 " cells",
                             axis->label.name, axis->length);
    selection->count = divide_up(distance, is_backwards ? -selection->step : selection->step);
    return 0;
}

static int select_listed(struct lowering *lowering, struct selection *selection)
{
    const struct axis *axis = &lowering->signal.axes[selection->axis];
    bool is_coordinate = has_coordinate(lowering, "index");
    if (arg_refuse_with(lowering, "from", "index") < 0 || arg_refuse_with(lowering, "to", "index") < 0 ||
        arg_refuse_with(lowering, "step", "index") < 0 ||
        (is_coordinate && check_unit(lowering, axis, "index") < 0) ||
        arg_values(lowering, "index", is_coordinate ? axis_unit_name(axis->label.unit) : "", MOST_PICKED,
                   &selection->list) < 0)
        return lowering->error->code;
    selection->count = selection->list.count;
    if (is_coordinate && !selection->list.is_complex)
        return find_nearest(lowering, selection);
    for (int64_t i = 0; i < selection->count; i++) {
        double index = creal(selection->list.values[i]), length = (double)axis->length;
        if (selection->list.is_complex || index != floor(index) || index < -length || index >= length)
            return lowering_fail(lowering, "index: '%.15g' is not a whole number from %.0f to %.0f", index,
                                 -length, length - 1);
        selection->list.values[i] = index < 0 ? index + length : index;
    }
    return 0;
}

/* ---- The result ---- */

/* The detections of the oldest frequency axis, which is the one that the centre is kept for. */
static int centre_age(const struct signal *signal)
{
    int age = 0;
    for (int i = 0; i < signal->rank; i++)
        if (axis_is_frequency(&signal->axes[i]))
            age = (int)max64(age, signal->axes[i].label.detections);
    return age;
}

/* A bin is centred on its own frequency, and one signal of a bank as if it had been shifted alone. The centre
 * ends up as it would have, had the index been selected before any detection. */
static void drop_axis(struct lowering *lowering, int which, int64_t index)
{
    struct signal *signal = &lowering->signal;
    struct axis axis = signal->axes[which];
    signal_remove_axis(signal, which);
    bool is_bank = axis.label.is_shift;
    if (axis.label.unit != AXIS_HERTZ || (!is_bank && !axis_is_frequency(&axis)))
        return;
    int age = centre_age(signal);
    if (axis.label.detections == age)
        signal->center_hz += (is_bank ? -1 : 1) * listing_coordinate(lowering->listing, &axis, index);
    else if (axis.label.detections > age && !is_bank)
        signal->center_hz = 0;
}

static bool is_one_run(const struct selection *selection)
{
    for (int64_t i = 1; i < selection->count; i++)
        if (selected(selection, i) != selected(selection, 0) + i)
            return false;
    return true;
}

static int pick(struct lowering *lowering, const struct selection *selection, int64_t stride)
{
    struct axis *axis = &lowering->signal.axes[selection->axis];
    if (selection->count > MOST_PICKED)
        return error_set(lowering->error, -E2BIG,
                         "indices that are not one run are past the limit of %" PRId64, MOST_PICKED);
    int32_t *indices = take_append(&lowering->program, axis->length, stride, selection->count);
    if (!indices)
        return lowering->error->code;
    for (int64_t i = 0; i < selection->count; i++)
        indices[i] = (int32_t)selected(selection, i);
    return lowering_pick_from_axis(lowering, axis, indices, selection->count);
}

static int select_lower(struct lowering *lowering)
{
    struct signal *signal = &lowering->signal;
    struct selection selection = {0};
    if (arg_axis(lowering, "axis", &selection.axis) < 0 ||
        (arg_given(lowering, "index") ? select_listed : select_slice)(lowering, &selection) < 0)
        return lowering->error->code;
    int64_t length = signal->axes[selection.axis].length, stride = signal_stride(signal, selection.axis);
    if (!is_one_run(&selection))
        return pick(lowering, &selection, stride);
    struct range kept = {selected(&selection, 0), selected(&selection, 0) + selection.count};
    if (arg_given(lowering, "index") && !arg_is_list(lowering, "index"))
        drop_axis(lowering, selection.axis, kept.first);
    else if (lowering_slice_axis(lowering, &signal->axes[selection.axis], kept) < 0)
        return lowering->error->code;
    return gather_append_slice(&lowering->program, length, stride, kept);
}

static const struct op_param select_params[] = {
    {"axis", "AXIS", NULL, "the axis to cut; by default, the last"},
    {"from", "INDEX|HZ|SECONDS", NULL, "the first to keep. Negative indices count from the end"},
    {"to", "INDEX|HZ|SECONDS", NULL,
     "the first to leave out. With a unit, as in 7.15MHz, both are coordinates"},
    {"step", "N", "1", "keep one in every so many; negative to go backwards"},
    {"index", "INDEX|VALUES", NULL,
     "or: keep this one and drop the axis, or keep a list. With a unit, the nearest"},
    {0},
};

const struct op op_select = {
    .name = "select",
    .summary = "Keep part of an axis",
    .definition = "x[..., from:to:step], or x[..., index]",
    .example = "psd size=1024 | select from=256 to=-256",
    .params = select_params,
    .lower = select_lower,
};
