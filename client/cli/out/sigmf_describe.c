/* The output's SigMF metadata. What the input's said is carried over where it still holds. */
#include <math.h>
#include <string.h>

#include "client/cli/common/utc.h"
#include "client/cli/out/writers.h"

#define SIGMF_VERSION "1.2.0"
#define MOST_SIGMF_HERTZ 1e12

static const char *const edges[] = {"core:freq_lower_edge", "core:freq_upper_edge"};

/* How times and frequencies of the input read in the output. */
struct change {
    const struct output *output;
    double added_hz; /* to the input's frequencies, if --center replaced them */
    bool keeps_band; /* the output still lies at some frequency of the input's */
};

static void remove_keys(json_t *object, const char *const *keys)
{
    for (; *keys; keys++)
        json_object_del(object, *keys);
}

static double number_of(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

/* Where an index of the input's metadata falls in its range; negative if before it. */
static double in_range(const struct change *change, double index)
{
    const struct input *input = change->output->input;
    return index - (double)input->sigmf.offset - (double)input->first_item;
}

static double start_in_range(const struct change *change, const json_t *entry)
{
    return in_range(change, number_of(entry, "core:sample_start"));
}

/* Where an index of the input falls in the output; 0 if before it. */
static double scaled(const struct change *change, double index)
{
    const struct gpudsp_port *port = change->output->port;
    return fmax(0, fmax(0, in_range(change, index)) * port->per_input + port->delay);
}

/* The margin keeps the rounding of a ratio such as 1/10 from moving an exact index. */
static int64_t index_below(const struct change *change, double index)
{
    return (int64_t)fmin(floor(scaled(change, index) * (1 + 1e-15)), 0x1p62);
}

static int64_t index_above(const struct change *change, double index)
{
    return (int64_t)fmin(ceil(scaled(change, index) * (1 - 1e-15)), 0x1p62);
}

static json_t *describe_axis(const struct output *output, int index)
{
    const struct gpudsp_axis *axis = writer_axis(output, index);
    json_t *described = json_pack("{ss sI}", "name", axis->name, "length", (json_int_t)axis->length);
    double *values = *axis->unit ? writer_coordinates(output, index) : NULL;
    if (values)
        json_object_update_new(described, json_pack("{ss sf sf}", "unit", axis->unit, "first", values[0],
                                                    "last", values[axis->length - 1]));
    free(values);
    return described;
}

static void remove_namespace(json_t *object, const char *name)
{
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe(object, next, key,
                             value) if (strncmp(key, name, strlen(name)) == 0 && key[strlen(name)] == ':')
        json_object_del(object, key);
}

/* An extension that every reader must know may say anything of samples that have now changed. */
static void remove_required_extensions(json_t *root, const json_t *old)
{
    size_t i, j;
    json_t *extension, *entry;
    json_array_foreach (json_object_get(json_object_get(old, "global"), "core:extensions"), i, extension) {
        const char *name = sigmf_required_name(extension);
        if (!name)
            continue;
        remove_namespace(json_object_get(root, "global"), name);
        json_array_foreach (json_object_get(root, "captures"), j, entry)
            remove_namespace(entry, name);
        json_array_foreach (json_object_get(root, "annotations"), j, entry)
            remove_namespace(entry, name);
    }
}

static void declare_extension(json_t *global)
{
    size_t i;
    json_t *extension, *kept = json_array();
    json_array_foreach (json_object_get(global, "core:extensions"), i, extension) {
        const char *name = json_string_value(json_object_get(extension, "name"));
        if (name && strcmp(name, "gpudsp") != 0 && !sigmf_required_name(extension))
            json_array_append(kept, extension);
    }
    json_array_append_new(kept,
                          json_pack("{ss ss sb}", "name", "gpudsp", "version", "1.1.0", "optional", true));
    json_object_set_new(global, "core:extensions", kept);
}

/* A recording that gpudsp made has been through a chain already, which this one continues. */
static json_t *whole_chain(const json_t *global, const struct output *output)
{
    const char *earlier = json_string_value(json_object_get(global, "gpudsp:chain"));
    char *text = writer_chain(output);
    json_t *whole = text ? json_sprintf("%s%s%s", earlier ? earlier : "", earlier ? " | " : "", text) : NULL;
    free(text);
    return whole;
}

/* A copy without nulls, which some writers put for what they don't know, and the schema forbids. */
static json_t *copy_object(json_t *object)
{
    const char *key;
    json_t *value, *copy = json_object();
    json_object_foreach (object, key, value) {
        if (!json_is_null(value))
            json_object_set(copy, key, value);
    }
    return copy;
}

static json_t *describe_global(const struct output *output, json_t *old)
{
    static const char *const outdated[] = {"core:sha512",         "core:dataset",       "core:offset",
                                           "core:trailing_bytes", "core:metadata_only", "core:data_doi",
                                           "core:meta_doi",       "core:collection",    "core:sample_rate",
                                           "gpudsp:item",         "gpudsp:signal",      NULL};
    const struct gpudsp_port *port = output->port;
    json_t *global = copy_object(old), *axes = json_array();
    remove_keys(global, outdated);
    for (int i = 0; i < port->rank; i++)
        json_array_append_new(axes, describe_axis(output, i));
    json_object_update_new(global, json_pack("{ss ss sI ss+ so ss so}", "core:datatype", port->format,
                                             "core:version", SIGMF_VERSION, "core:num_channels",
                                             (json_int_t)writer_cells(output), "core:recorder", "gpudsp ",
                                             gpudsp_version(), "gpudsp:chain", whole_chain(old, output),
                                             "gpudsp:unit", port->unit, "gpudsp:axes", axes));
    if (port->rate > 0)
        json_object_set_new(global, "core:sample_rate", json_real(port->rate));
    if (*port->item)
        json_object_set_new(global, "gpudsp:item", json_loads(port->item, 0, NULL));
    if (*port->name)
        json_object_set_new(global, "gpudsp:signal", json_string(port->name));
    declare_extension(global);
    return global;
}

/* The first capture may have begun before the range, and may have no time but that of the file's name or
 * header. */
static void set_first_time(const struct input *input, json_t *capture, bool began_before)
{
    if (began_before)
        json_object_del(capture, "core:datetime");
    if (input->first_utc_ns && !json_object_get(capture, "core:datetime"))
        json_object_set_new(capture, "core:datetime", json_string(utc_text(input->first_utc_ns).text));
}

/* A range's place in the whole is told by core:global_index; but a gap of unknown length leaves that open. */
static void set_global_index(const struct change *change, json_t *capture, const json_t *old)
{
    const struct input *input = change->output->input;
    const json_t *given = json_object_get(old, "core:global_index");
    double index = json_is_number(given) ? json_number_value(given) : number_of(old, "core:sample_start");
    index += fmax(0, -start_in_range(change, old));
    if (json_is_number(given) ||
        (input->first_item > 0 && (!input->sigmf.root || input->sigmf.first_skip < 0)))
        json_object_set_new(capture, "core:global_index",
                            json_integer(llround(fmin(index * change->output->port->per_input, 0x1p62))));
}

static json_t *describe_capture(const struct change *change, json_t *old, int64_t start)
{
    static const char *const outdated[] = {"core:header_bytes", "core:global_index", "core:frequency", NULL};
    const struct gpudsp_port *port = change->output->port;
    const struct input *input = change->output->input;
    json_t *capture = copy_object(old);
    bool is_tuned = json_is_number(json_object_get(old, "core:frequency"));
    double hz =
        port->center +
        (is_tuned ? number_of(old, "core:frequency") - input->sigmf.center_hz - input->retuned_hz : 0);
    remove_keys(capture, outdated);
    json_object_set_new(capture, "core:sample_start", json_integer(start));
    if (port->center != 0 && fabs(hz) <= MOST_SIGMF_HERTZ)
        json_object_set_new(capture, "core:frequency", json_real(hz));
    set_global_index(change, capture, old);
    if (start_in_range(change, old) <= 0)
        set_first_time(input, capture, input->first_item > 0 && start_in_range(change, old) < 0);
    return capture;
}

static bool starts_after_range(const struct change *change, const json_t *entry)
{
    const struct input *input = change->output->input;
    return input->end_item != INT64_MAX &&
           start_in_range(change, entry) >= (double)(input->end_item - input->first_item);
}

/* The index of the capture that the range starts in. */
static size_t first_capture(const struct change *change, const json_t *captures)
{
    size_t first = 0;
    while (change->output->input->first_item > 0 && first + 1 < json_array_size(captures) &&
           start_in_range(change, json_array_get(captures, first + 1)) <= 0)
        first++;
    return first;
}

/* Of captures that fall on one item, the first is kept. */
static json_t *describe_captures(const struct change *change, const json_t *old)
{
    json_t *captures = json_array();
    int64_t last = -1;
    size_t first = first_capture(change, old);
    for (size_t i = first; i == first || i < json_array_size(old); i++) {
        json_t *capture = json_array_get(old, i);
        int64_t start = index_below(change, number_of(capture, "core:sample_start"));
        /* What a delay puts before the first one belongs to it. */
        start = i == first && change->output->port->delay > 0 ? 0 : start;
        if (i == first ||
            (start > last && start < change->output->length && !starts_after_range(change, capture)))
            json_array_append_new(captures, describe_capture(change, capture, start));
        last = start;
    }
    return captures;
}

static json_t *describe_annotation(const struct change *change, json_t *old, int64_t start)
{
    json_t *annotation = copy_object(old);
    json_object_set_new(annotation, "core:sample_start", json_integer(start));
    int64_t end =
        index_above(change, number_of(old, "core:sample_start") + number_of(old, "core:sample_count"));
    if (json_object_get(annotation, "core:sample_count"))
        json_object_set_new(annotation, "core:sample_count",
                            json_integer(clamp64(end, start + 1, change->output->length) - start));
    const struct gpudsp_port *port = change->output->port;
    for (size_t i = 0; i < ARRAY_LENGTH(edges); i++)
        json_object_del(annotation, edges[i]);
    for (size_t i = 0; change->keeps_band && i < ARRAY_LENGTH(edges); i++) {
        double hz =
            port->frequency_sign * (number_of(old, edges[i]) + change->added_hz) + port->frequency_offset;
        if (json_is_number(json_object_get(old, edges[i])))
            json_object_set_new(annotation, edges[port->frequency_sign < 0 ? 1 - i : i], json_real(hz));
    }
    return annotation;
}

/* Whether any of it is left in the output's band, and after its start. Edges that lie outside the input's own
 * band do not count from the same centre, and tell nothing. */
static bool is_left(const struct change *change, const json_t *old)
{
    const struct gpudsp_port *port = change->output->port, *input = change->output->input_port;
    double low = number_of(old, edges[0]) + change->added_hz,
           high = number_of(old, edges[1]) + change->added_hz;
    double end = number_of(old, "core:sample_start") + number_of(old, "core:sample_count");
    if (port->delay < 0 && json_object_get(old, "core:sample_count") && scaled(change, end) == 0)
        return false;
    if (!json_is_number(json_object_get(old, edges[0])) || !json_is_number(json_object_get(old, edges[1])) ||
        high < input->center - input->rate / 2 || low > input->center + input->rate / 2)
        return true;
    return high >= port->band_low && low <= port->band_high;
}

/* One with no count lasts to the end of its capture. */
static bool meets_range(const struct change *change, const json_t *annotation, const json_t *range_capture)
{
    double start = start_in_range(change, annotation);
    if (start >= 0 || change->output->input->first_item == 0)
        return !starts_after_range(change, annotation);
    if (json_is_number(json_object_get(annotation, "core:sample_count")))
        return start + number_of(annotation, "core:sample_count") > 0;
    return start >= start_in_range(change, range_capture);
}

static json_t *describe_annotations(const struct change *change, const json_t *old, const json_t *captures)
{
    size_t i;
    json_t *annotation, *annotations = json_array();
    const json_t *range_capture = json_array_get(captures, first_capture(change, captures));
    json_array_foreach (old, i, annotation) {
        int64_t start = index_below(change, number_of(annotation, "core:sample_start"));
        if (json_is_object(annotation) && start < change->output->length &&
            meets_range(change, annotation, range_capture) && is_left(change, annotation))
            json_array_append_new(annotations, describe_annotation(change, annotation, start));
    }
    return annotations;
}

char *sigmf_describe_output(const struct output *output)
{
    const struct gpudsp_port *port = output->port;
    const json_t *old = output->input->sigmf.root;
    bool is_linear = name_format(output->input_port->format).is_complex == writer_is_complex(output) &&
                     strcmp(port->unit, "amplitude") == 0;
    struct change change = {
        output, output->input_port->center - output->input->sigmf.center_hz - output->input->retuned_hz,
        port->center != 0 || (output->input_port->center == 0 && is_linear)};
    json_t *root = json_pack(
        "{so so so}", "global", describe_global(output, json_object_get(old, "global")), "captures",
        sigmf_add_legs(output, describe_captures(&change, json_object_get(old, "captures"))), "annotations",
        describe_annotations(&change, json_object_get(old, "annotations"), json_object_get(old, "captures")));
    remove_required_extensions(root, old);
    char *text = json_dumps(root, JSON_INDENT(4));
    json_decref(root);
    return text;
}
