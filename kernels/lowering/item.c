#include "kernels/lowering/item.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>

#include "base/quantity.h"
#include "base/suggest.h"
#include "kernels/graph/program.h"

#define MOST_TEXT_BYTES (32 * MIB)
#define MOST_LISTED ((int64_t)1 << 20) /* over all axes */
#define MOST_FIRST ((int64_t)1 << 53)
#define MOST_DETECTIONS 1000000

/* ---- Writing ---- */

/* An array's values are not kept, and its name means nothing in another chain. */
static json_t *describe_framing(struct framing framing, const struct listing *listing)
{
    const char *window = listing->texts + framing.window;
    return json_pack("{sI sI sb sb ss}", "size", (json_int_t)framing.size, "hop", (json_int_t)framing.hop,
                     "center", framing.is_centred, "scaled", framing.is_scaled, "window",
                     *window == '@' ? "" : window);
}

/* An axis, or what it was before a transform. NULL for want of memory. */
static json_t *describe_label(const struct axis_label *label, int64_t length, const struct listing *listing)
{
    json_t *object = json_pack("{ss sI}", "name", label->name, "length", (json_int_t)length);
    int failures = 0;
    if (label->unit != AXIS_INDEX)
        failures |= json_object_set_new(object, "unit", json_string(axis_unit_name(label->unit)));
    if (label->step != 1)
        failures |= json_object_set_new(object, "step", json_real(label->step));
    if (label->first != 0)
        failures |= json_object_set_new(object, "first", json_integer(label->first));
    if (label->is_band)
        failures |= json_object_set_new(object, "band", json_true());
    if (label->is_shift)
        failures |= json_object_set_new(object, "shift", json_true());
    if (label->detections)
        failures |= json_object_set_new(object, "detections", json_integer(label->detections));
    if (label->is_spectrum)
        failures |= json_object_set_new(object, "spectrum",
                                        json_pack("{si sb sb}", "size", label->bins.size, "real",
                                                  label->of_real, "ascending", label->bins.rotation != 0));
    if (label->is_spectrum && label->framing.size)
        failures |= json_object_set_new(object, "stft", describe_framing(label->framing, listing));
    if (label->follows_real)
        failures |= json_object_set_new(object, "follows_real", json_true());
    if (label->is_listed) {
        failures |= json_object_set_new(object, "coordinates", json_array());
        for (int64_t i = 0; i < length; i++)
            failures |= json_array_append_new(json_object_get(object, "coordinates"),
                                              json_real(listing->values[label->listed_from + i]));
    }
    if (failures)
        json_decref(object);
    return failures ? NULL : object;
}

/* Label 0 is the axis's own, and each later one is what the one before it is the spectrum of. */
static const struct axis_label *label_of(const struct axis *axis, int age)
{
    return age == 0 ? &axis->label : &axis->before[age - 1];
}

static int64_t length_of(const struct axis *axis, int age)
{
    return age == 0 ? axis->length : label_of(axis, age - 1)->bins.size;
}

static bool has_older_label(const struct axis *axis, int age)
{
    return age < AXIS_HISTORY && label_of(axis, age)->is_spectrum;
}

static json_t *describe_axis(const struct axis *axis, int age, const struct listing *listing)
{
    json_t *object = describe_label(label_of(axis, age), length_of(axis, age), listing);
    if (!has_older_label(axis, age) || json_object_set_new(json_object_get(object, "spectrum"), "of",
                                                           describe_axis(axis, age + 1, listing)) == 0)
        return object;
    json_decref(object);
    return NULL;
}

static int64_t count_listed(const struct axis *axis, int age)
{
    return (label_of(axis, age)->is_listed ? length_of(axis, age) : 0) +
           (has_older_label(axis, age) ? count_listed(axis, age + 1) : 0);
}

char *item_describe(const struct signal *signal, const struct listing *listing)
{
    int64_t listed = 0;
    for (int i = 0; i < signal->rank; i++)
        listed += count_listed(&signal->axes[i], 0);
    if (listed > MOST_LISTED)
        return strdup("");
    json_t *axes = json_array();
    int failures = 0;
    for (int i = 0; i < signal->rank; i++)
        failures |= json_array_append_new(axes, describe_axis(&signal->axes[i], 0, listing));
    char *text = failures ? NULL : json_dumps(axes, JSON_COMPACT);
    json_decref(axes);
    return text;
}

/* ---- Reading ---- */

static int read_coordinates(const json_t *list, int64_t length, struct axis_label *label,
                            struct listing *listing, struct error *error)
{
    if ((int64_t)json_array_size(list) != length || label->is_spectrum)
        return error_set(error, -EINVAL,
                         "its coordinates must be a list of %" PRId64 " numbers, of no spectrum", length);
    double *values = listing_add(listing, label, length, error);
    if (!values)
        return error->code;
    for (size_t i = 0; i < (size_t)length; i++) {
        if (!json_is_number(json_array_get(list, i)))
            return error_set(error, -EINVAL, "coordinate %zu is not a number", i + 1);
        values[i] = json_number_value(json_array_get(list, i));
    }
    return 0;
}

/* `*of` becomes the axis that it is the spectrum of, or NULL. */
static int read_spectrum(json_t *object, int64_t length, struct axis_label *label, json_t **of,
                         struct error *error)
{
    json_error_t fault;
    json_int_t size;
    int real = 0, ascending = 0;
    if (json_unpack_ex(object, &fault, 0, "{sI s?b s?b s?o}", "size", &size, "real", &real, "ascending",
                       &ascending, "of", of) < 0)
        return error_set(error, -EINVAL, "its spectrum: %s", fault.text);
    if (size < 1 || size > MOST_FFT_SIZE || bins_make(size, !real, ascending).count != length)
        return error_set(error, -EINVAL, "a spectrum of size %lld does not have %" PRId64 " bins", size,
                         length);
    label->is_spectrum = true;
    label->of_real = real;
    label->bins = bins_make(size, !real, ascending);
    return 0;
}

static int read_framing(json_t *object, struct axis_label *label, struct listing *listing,
                        struct error *error)
{
    json_error_t fault;
    json_int_t size, hop;
    int centred, scaled;
    const char *window;
    if (json_unpack_ex(object, &fault, 0, "{sI sI sb sb ss}", "size", &size, "hop", &hop, "center", &centred,
                       "scaled", &scaled, "window", &window) < 0)
        return error_set(error, -EINVAL, "its stft: %s", fault.text);
    if (!label->is_spectrum || size < 1 || size > label->bins.size || hop < 1)
        return error_set(error, -EINVAL,
                         "its stft needs a spectrum, a size within that of the spectrum, and a hop");
    label->framing = (struct framing){size, hop, centred, scaled};
    return listing_add_text(listing, window, &label->framing.window, error);
}

/* Unknown keys are passed over, since a later release may add some. */
static int read_label(json_t *object, struct axis_label *label, int64_t *length, json_t **of,
                      struct listing *listing, struct error *error)
{
    json_error_t fault;
    const char *name, *unit = "";
    json_int_t count, first = 0, detections = 0;
    json_t *spectrum = NULL, *coordinates = NULL, *framing = NULL;
    int band = 0, shift = 0, follows_real = 0;
    *label = (struct axis_label){.step = 1};
    *of = NULL;
    if (json_unpack_ex(object, &fault, 0, "{ss sI s?s s?F s?I s?b s?b s?I s?o s?o s?b s?o}", "name", &name,
                       "length", &count, "unit", &unit, "step", &label->step, "first", &first, "band", &band,
                       "shift", &shift, "detections", &detections, "spectrum", &spectrum, "coordinates",
                       &coordinates, "follows_real", &follows_real, "stft", &framing) < 0)
        return error_set(error, -EINVAL, "%s", fault.text);
    if (axis_name_set(label, name, error) < 0 || axis_unit_parse(unit, &label->unit, error) < 0)
        return -EINVAL;
    if (count < 1 || count > MOST_CELLS)
        return error_set(error, -EINVAL, "its length must be from 1 to %" PRId64, MOST_CELLS);
    if (!(fabs(label->step) > 1e-100 && fabs(label->step) < 1e100) || first < -MOST_FIRST ||
        first > MOST_FIRST || detections < 0 || detections > MOST_DETECTIONS)
        return error_set(error, -EINVAL, "its step, first or detections is out of range");
    *length = count;
    label->first = first;
    label->is_band = band;
    label->follows_real = follows_real;
    label->is_shift = shift;
    label->detections = (int)detections;
    if (spectrum && read_spectrum(spectrum, count, label, of, error) < 0)
        return -EINVAL;
    if (framing && read_framing(framing, label, listing, error) < 0)
        return error->code;
    return coordinates ? read_coordinates(coordinates, count, label, listing, error) : 0;
}

static int read_axis(json_t *object, struct axis *axis, struct listing *listing, struct error *error)
{
    json_t *older;
    if (read_label(object, &axis->label, &axis->length, &older, listing, error) < 0)
        return error->code;
    for (int age = 0; age < AXIS_HISTORY; age++) {
        int64_t length;
        axis->before[age] = AXIS_FORGOTTEN;
        if (!older)
            continue;
        if (read_label(older, &axis->before[age], &length, &older, listing, error) < 0)
            return error->code;
        if (length != label_of(axis, age)->bins.size)
            return error_set(error, -EINVAL, "a spectrum's size is not the length of the axis that it is of");
    }
    return 0;
}

static int read_axes(json_t *axes, struct signal *signal, struct listing *listing, struct error *error)
{
    if (!json_is_array(axes))
        return error_set(error, -EINVAL, "they must be a list, in [ ]");
    for (size_t i = 0; i < json_array_size(axes); i++) {
        struct axis axis;
        if (read_axis(json_array_get(axes, i), &axis, listing, error) < 0) {
            error_prefix(error, "axis %zu: ", i + 1);
            return error->code;
        }
        if (signal_add_axis(signal, axis, error) < 0)
            return error->code;
    }
    if (signal_cells(signal) > MOST_CELLS)
        return error_set(error, -E2BIG, "an item is past the limit of %" PRId64 " values", MOST_CELLS);
    return 0;
}

int item_parse(const char *text, struct signal *signal, struct listing *listing, struct error *error)
{
    json_error_t fault;
    if (strnlen(text, MOST_TEXT_BYTES + 1) > MOST_TEXT_BYTES)
        return error_set(error, -E2BIG, "the text of its axes is past the limit of %s",
                         quantity_bytes_text(MOST_TEXT_BYTES).text);
    json_t *axes = json_loads(text, JSON_REJECT_DUPLICATES, &fault);
    int status = axes ? read_axes(axes, signal, listing, error)
                      : error_set(error, -EINVAL, "they are not JSON: %s", fault.text);
    if (status < 0)
        error_prefix(error, "the axes of an item: ");
    json_decref(axes);
    return status;
}
