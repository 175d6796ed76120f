#include "client/cli/in/sigmf_meta.h"

#include <math.h>
#include <string.h>

#include "client/cli/common/utc.h"
#include "client/cli/files/text.h"

#define MOST_INDEX ((int64_t)1 << 61)

/* These leave `value` alone if the key is absent or null. */

static int read_number(const json_t *object, const char *key, double *value, struct error *error)
{
    const json_t *field = json_object_get(object, key);
    if (json_is_number(field))
        *value = json_number_value(field);
    else if (field && !json_is_null(field))
        return error_set(error, -EINVAL, "%s must be a number, with no quotes", key);
    return 0;
}

static int read_whole(const json_t *object, const char *key, int64_t least, int64_t *value,
                      struct error *error)
{
    const json_t *field = json_object_get(object, key);
    double number = NAN;
    if (read_number(object, key, &number, error) < 0)
        return -EINVAL;
    if (isnan(number))
        return 0;
    if (number != floor(number) || number < (double)least || number > (double)MOST_INDEX)
        return error_set(error, -EINVAL, "%s must be a whole number from %d to 2^61", key, (int)least);
    *value = json_is_integer(field) ? json_integer_value(field) : (int64_t)number;
    return 0;
}

static int read_text(const json_t *object, const char *key, const char **value, struct error *error)
{
    const json_t *field = json_object_get(object, key);
    if (json_string_length(field) > 0)
        *value = json_string_value(field);
    else if (field && !json_is_null(field))
        return error_set(error, -EINVAL, "%s must be text, and not empty", key);
    return 0;
}

static int read_global(const json_t *global, struct sigmf_meta *meta, struct error *error)
{
    if (read_text(global, "core:datatype", &meta->datatype, error) < 0 ||
        read_text(global, "core:dataset", &meta->dataset, error) < 0 ||
        read_text(global, "gpudsp:unit", &meta->unit, error) < 0 ||
        read_number(global, "core:sample_rate", &meta->rate_hz, error) < 0 ||
        read_whole(global, "core:num_channels", 1, &meta->channels, error) < 0 ||
        read_whole(global, "core:offset", 0, &meta->offset, error) < 0 ||
        read_whole(global, "core:trailing_bytes", 0, &meta->trailing_bytes, error) < 0)
        return -EINVAL;
    if (!meta->datatype)
        return error_set(error, -EINVAL, "\"global\" has no core:datatype");
    if (json_is_true(json_object_get(global, "core:metadata_only")))
        return error_set(error, -EINVAL, "core:metadata_only says that there are no samples");
    if (meta->dataset && strpbrk(meta->dataset, "/\\"))
        return error_set(error, -EINVAL, "core:dataset must name a file beside the metadata, with no folder");
    return 0;
}

struct capture {
    int64_t item, global_index, header_bytes, utc_ns;
    double frequency_hz;
    double seconds, resolution_s; /* of its time stamp; NaN if it has none */
};

static void read_time(const char *text, struct capture *capture)
{
    if (!text || !(capture->utc_ns = utc_parse(text)))
        return;
    const char *point = strchr(text, '.');
    capture->seconds = (double)capture->utc_ns / SECOND_NS;
    capture->resolution_s = point ? fmax(pow(0.1, (double)strspn(point + 1, "0123456789")), 1e-6) : 1;
}

static int read_capture(const json_t *object, const struct sigmf_meta *meta, struct capture *capture,
                        struct error *error)
{
    int64_t start = -1;
    *capture = (struct capture){.global_index = -1, .frequency_hz = NAN, .seconds = NAN};
    if (read_whole(object, "core:sample_start", 0, &start, error) < 0 ||
        read_whole(object, "core:global_index", 0, &capture->global_index, error) < 0 ||
        read_whole(object, "core:header_bytes", 0, &capture->header_bytes, error) < 0 ||
        read_number(object, "core:frequency", &capture->frequency_hz, error) < 0)
        return -EINVAL;
    if (start < 0)
        return error_set(error, -EINVAL, "it has no core:sample_start");
    capture->item = max64(0, start - meta->offset);
    read_time(json_string_value(json_object_get(object, "core:datetime")), capture);
    return 0;
}

/* Whether the radio counted more samples, or more time, than the dataset has between two captures. */
static bool skips(const struct capture *before, const struct capture *capture, double rate_hz)
{
    int64_t items = capture->item - before->item;
    if (capture->global_index >= 0)
        return capture->global_index - (before->global_index < 0 ? before->item : before->global_index) !=
               items;
    double slack_s = before->resolution_s + capture->resolution_s + 2 / rate_hz;
    return rate_hz > 0 && fabs(capture->seconds - before->seconds - (double)items / rate_hz) > slack_s;
}

static int add_capture(struct sigmf_meta *meta, const struct capture *first, const struct capture *before,
                       const struct capture *capture, struct error *error)
{
    int64_t skipped = meta->header_count ? meta->headers[meta->header_count - 1].skipped_bytes : 0;
    if (before && capture->item < before->item)
        return error_set(error, -EINVAL, "it starts before the one ahead of it");
    if (capture->header_bytes > MOST_INDEX - skipped)
        return error_set(error, -EINVAL, "core:header_bytes is too large");
    if (capture->header_bytes)
        meta->headers[meta->header_count++] =
            (struct sigmf_header){capture->item, skipped + capture->header_bytes};
    if (isnan(meta->center_hz))
        meta->center_hz = capture->frequency_hz;
    double last_hz = meta->retune_count ? meta->retunes[meta->retune_count - 1].center_hz : meta->center_hz;
    if (fabs(capture->frequency_hz - last_hz) > 0)
        meta->retunes[meta->retune_count++] = (struct sigmf_tuning){capture->item, capture->frequency_hz};
    if (before && meta->first_skip < 0 &&
        (skips(before, capture, meta->rate_hz) ||
         (capture->global_index < 0 && skips(first, capture, meta->rate_hz))))
        meta->first_skip = capture->item;
    bool follows_gap = before && (meta->first_skip == capture->item || skips(before, capture, meta->rate_hz));
    meta->captures[meta->capture_count++] =
        (struct sigmf_capture){capture->item, capture->utc_ns, follows_gap};
    meta->last_start = capture->item;
    return 0;
}

static int read_captures(const json_t *captures, struct sigmf_meta *meta, struct error *error)
{
    struct capture first = {0}, before, capture;
    if (captures && !json_is_array(captures))
        return error_set(error, -EINVAL, "\"captures\" must be a list, in [ ]");
    if (!(meta->headers = calloc(json_array_size(captures) + 1, sizeof *meta->headers)) ||
        !(meta->captures = calloc(json_array_size(captures) + 1, sizeof *meta->captures)) ||
        !(meta->retunes = calloc(json_array_size(captures) + 1, sizeof *meta->retunes)))
        return error_out_of_memory(error);
    for (size_t i = 0; i < json_array_size(captures); i++, before = capture) {
        if (read_capture(json_array_get(captures, i), meta, &capture, error) < 0 ||
            add_capture(meta, &first, i ? &before : NULL, &capture, error) < 0) {
            error_prefix(error, "capture %zu: ", i + 1);
            return error->code;
        }
        first = i ? first : capture;
    }
    meta->center_hz = isnan(meta->center_hz) ? 0 : meta->center_hz;
    return 0;
}

static double start_of(const json_t *entry)
{
    return json_number_value(json_object_get(entry, "core:sample_start"));
}

int sigmf_meta_parse(const char *text, size_t bytes, struct sigmf_meta *meta, struct error *error)
{
    json_error_t fault;
    *meta = (struct sigmf_meta){.center_hz = NAN, .channels = 1, .first_skip = -1};
    int start = text_start(text, bytes, error);
    if (start < 0)
        return start;
    if (!(meta->root = json_loadb(text + start, bytes - (size_t)start, JSON_REJECT_DUPLICATES, &fault)))
        return error_set(error, -EINVAL, "line %d is not JSON: %s%s", fault.line, fault.text,
                         json_error_code(&fault) == json_error_invalid_utf8 ? "; save it as UTF-8" : "");
    if (read_global(json_object_get(meta->root, "global"), meta, error) < 0)
        return error->code;
    const json_t *captures = json_object_get(meta->root, "captures"),
                 *annotations = json_object_get(meta->root, "annotations");
    /* Indices should include core:offset, but some writers count from the dataset's start. */
    if (json_array_size(captures) && start_of(json_array_get(captures, 0)) < (double)meta->offset)
        meta->offset = 0;
    if (read_captures(captures, meta, error) < 0)
        return error->code;
    for (size_t i = 0; i < json_array_size(annotations); i++) {
        double item = start_of(json_array_get(annotations, i)) - (double)meta->offset;
        meta->last_start = max64(meta->last_start, (int64_t)fmax(0, fmin(item, (double)MOST_INDEX)));
    }
    return 0;
}

void sigmf_meta_release(struct sigmf_meta *meta)
{
    json_decref(meta->root);
    free(meta->headers);
    free(meta->retunes);
    free(meta->captures);
}

int64_t sigmf_meta_skipped(const struct sigmf_meta *meta, int64_t item, int64_t *next_item)
{
    int64_t passed = 0;
    for (int64_t high = meta->header_count; passed < high;) {
        int64_t middle = (passed + high) / 2;
        if (meta->headers[middle].item <= item)
            passed = middle + 1;
        else
            high = middle;
    }
    *next_item = passed < meta->header_count ? meta->headers[passed].item : INT64_MAX;
    return passed ? meta->headers[passed - 1].skipped_bytes : 0;
}

double sigmf_meta_retuned_hz(const struct sigmf_meta *meta, int64_t item)
{
    int64_t passed = 0;
    for (int64_t high = meta->retune_count; passed < high;) {
        int64_t middle = (passed + high) / 2;
        if (meta->retunes[middle].item <= item)
            passed = middle + 1;
        else
            high = middle;
    }
    return passed ? meta->retunes[passed - 1].center_hz - meta->center_hz : 0;
}

const char *sigmf_required_name(const json_t *extension)
{
    const char *name = json_string_value(json_object_get(extension, "name"));
    bool is_known = !name || strcmp(name, "gpudsp") == 0 || strcmp(name, "core") == 0;
    return !is_known && json_is_false(json_object_get(extension, "optional")) ? name : NULL;
}
