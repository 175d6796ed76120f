#include <inttypes.h>

#include "kernels/lowering/op.h"
#include "kernels/stages/gather.h"

#define MOST_INDEX ((int64_t)1 << 53)

/* One end of a slice, as Python takes it. */
static int read_bound(struct lowering *lowering, const char *key, int64_t length, int64_t *bound)
{
    if (arg_given(lowering, key) && arg_whole(lowering, key, -MOST_INDEX, MOST_INDEX, bound) < 0)
        return -EINVAL;
    *bound = clamp64(*bound < 0 ? *bound + length : *bound, 0, length);
    return 0;
}

static int keep_slice(struct lowering *lowering, struct axis *axis, struct range *kept)
{
    *kept = (struct range){0, axis->length};
    if (read_bound(lowering, "from", axis->length, &kept->first) < 0 ||
        read_bound(lowering, "to", axis->length, &kept->end) < 0)
        return -EINVAL;
    if (range_count(*kept) <= 0)
        return lowering_fail(lowering, "the slice is empty; the axis '%s' has %" PRId64 " cells",
                             axis->label.name, axis->length);
    return lowering_slice_axis(lowering, axis, *kept);
}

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

static int keep_index(struct lowering *lowering, int which, struct range *kept)
{
    int64_t length = lowering->signal.axes[which].length, index;
    if (arg_refuse_with(lowering, "from", "index") < 0 || arg_refuse_with(lowering, "to", "index") < 0 ||
        arg_whole(lowering, "index", -length, length - 1, &index) < 0)
        return -EINVAL;
    index = modulo(index, length);
    *kept = (struct range){index, index + 1};
    drop_axis(lowering, which, index);
    return 0;
}

static int select_lower(struct lowering *lowering)
{
    struct signal *signal = &lowering->signal;
    struct range kept;
    int which;
    if (arg_axis(lowering, "axis", &which) < 0)
        return -EINVAL;
    int64_t length = signal->axes[which].length, stride = signal_stride(signal, which);
    int status = arg_given(lowering, "index") ? keep_index(lowering, which, &kept)
                                              : keep_slice(lowering, &signal->axes[which], &kept);
    return status < 0 ? status : gather_append_slice(&lowering->program, length, stride, kept);
}

static const struct op_param select_params[] = {
    {"axis", "AXIS", NULL, "the axis to cut; by default, the last"},
    {"from", "INDEX", NULL, "the first index to keep; by default, 0. Negative ones count from the end"},
    {"to", "INDEX", NULL, "the index after the last to keep; by default, the end"},
    {"index", "INDEX", NULL, "or: keep this index alone, and drop the axis"},
    {0},
};

const struct op op_select = {
    .name = "select",
    .summary = "Keep part of an axis",
    .definition = "x[..., from:to], or x[..., index]",
    .example = "psd size=1024 | select from=256 to=-256",
    .params = select_params,
    .lower = select_lower,
};
