/* The SigMF metadata of one file of a series: that of the whole output, cut down to the file's items. */
#include "client/cli/common/utc.h"
#include "client/cli/out/writers.h"

static int64_t integer_of(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

/* The capture in which the file begins becomes its first. */
static void begin_within(json_t *capture, int64_t first, double rate_hz)
{
    int64_t start = integer_of(capture, "core:sample_start"), passed = first - start;
    int64_t index =
        json_object_get(capture, "core:global_index") ? integer_of(capture, "core:global_index") : start;
    const char *time = json_string_value(json_object_get(capture, "core:datetime"));
    int64_t utc_ns = utc_after(time ? utc_parse(time) : 0, (long double)passed / rate_hz);
    json_object_set_new(capture, "core:global_index", json_integer(index + passed));
    if (utc_ns)
        json_object_set_new(capture, "core:datetime", json_string(utc_text(utc_ns).text));
    else
        json_object_del(capture, "core:datetime");
}

static json_t *cut_captures(const json_t *whole, int64_t first, double rate_hz)
{
    size_t i;
    json_t *capture, *kept = json_array();
    json_array_foreach (whole, i, capture) {
        const json_t *next = json_array_get(whole, i + 1);
        int64_t start = integer_of(capture, "core:sample_start");
        if (next && integer_of(next, "core:sample_start") <= first)
            continue;
        if (start <= first)
            begin_within(capture, first, rate_hz);
        json_object_set_new(capture, "core:sample_start", json_integer(max64(0, start - first)));
        json_array_append(kept, capture);
    }
    return kept;
}

/* An annotation with no count lasts to the end of its capture. `capture_start` is that of the file's first.
 */
static json_t *cut_annotations(const json_t *whole, int64_t first, int64_t capture_start)
{
    size_t i;
    json_t *annotation, *kept = json_array();
    json_array_foreach (whole, i, annotation) {
        int64_t start = integer_of(annotation, "core:sample_start");
        int64_t end = start + integer_of(annotation, "core:sample_count");
        bool has_count = json_object_get(annotation, "core:sample_count");
        if (has_count ? end <= first : start < capture_start)
            continue;
        json_object_set_new(annotation, "core:sample_start", json_integer(max64(0, start - first)));
        if (has_count)
            json_object_set_new(annotation, "core:sample_count", json_integer(end - max64(start, first)));
        json_array_append(kept, annotation);
    }
    return kept;
}

static int64_t start_of_capture_at(const json_t *captures, int64_t item)
{
    size_t i;
    json_t *capture;
    int64_t found = 0;
    json_array_foreach (captures, i, capture)
        if (integer_of(capture, "core:sample_start") <= item)
            found = integer_of(capture, "core:sample_start");
    return found;
}

char *sigmf_describe_file(const struct output *output)
{
    int64_t first = output->first_item;
    if (first == 0)
        return sigmf_describe_output(output);
    struct output so_far = *output;
    so_far.length = first + max64(1, max64(output->length, output->items));
    char *text = sigmf_describe_output(&so_far);
    json_t *root = text ? json_loads(text, 0, NULL) : NULL, *captures = json_object_get(root, "captures");
    free(text);
    json_object_set_new(
        root, "annotations",
        cut_annotations(json_object_get(root, "annotations"), first, start_of_capture_at(captures, first)));
    json_object_set_new(root, "captures", cut_captures(captures, first, output->port->rate));
    text = json_dumps(root, JSON_INDENT(4));
    json_decref(root);
    return text;
}
