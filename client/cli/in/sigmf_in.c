/* A SigMF recording as input. */
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "client/cli/common/say.h"
#include "client/cli/files/text.h"
#include "client/cli/in/readers.h"

int sigmf_adopt(struct input *input, struct error *error)
{
    const struct sigmf_meta *meta = &input->sigmf;
    int64_t next, other_bytes = sigmf_meta_skipped(meta, INT64_MAX, &next) + meta->trailing_bytes;
    if (input->is_pipe && other_bytes)
        return error_set(error, -EINVAL, "header and trailing bytes cannot be skipped in a pipe");
    if (!input->is_pipe && other_bytes > input->record_bytes)
        return error_set(error, -EINVAL, "its header and trailing bytes are more than the dataset has");
    input->record_bytes -= other_bytes;
    snprintf(input->format, sizeof input->format, "%s", meta->datatype);
    input->rate_hz = meta->rate_hz;
    input->center_hz = meta->center_hz;
    input->channels = meta->channels;
    if (meta->capture_count && meta->captures->item == 0)
        input->utc_ns = meta->captures->utc_ns;
    size_t i;
    const json_t *extension;
    json_array_foreach (json_object_get(json_object_get(meta->root, "global"), "core:extensions"), i,
                        extension)
        if (sigmf_required_name(extension))
            say_warning("%s needs the extension '%.40s' to be read rightly, and gpudsp does not know it",
                        input->name, sigmf_required_name(extension));
    return 0;
}

void sigmf_warn_of_lost_frequencies(const struct input *input)
{
    size_t i;
    const json_t *axis, *global = json_object_get(input->sigmf.root, "global");
    if (!input->sigmf.unit || strcmp(input->sigmf.unit, "amplitude") != 0)
        return;
    json_array_foreach (json_object_get(global, "gpudsp:axes"), i, axis) {
        const char *unit = json_string_value(json_object_get(axis, "unit"));
        if (!unit || strcmp(unit, "Hz") != 0)
            continue;
        say_warning("the channels of %s lie at different frequencies, but are all taken to be at its centre; "
                    "say --axes saved",
                    input->name);
        return;
    }
}

static bool have_same_shape(const json_t *a, const json_t *b)
{
    bool is_same = json_is_array(a) && json_array_size(a) == json_array_size(b);
    for (size_t i = 0; is_same && i < json_array_size(a); i++) {
        const json_t *ours = json_array_get(a, i), *theirs = json_array_get(b, i);
        is_same = json_equal(json_object_get(ours, "name"), json_object_get(theirs, "name")) &&
                  json_equal(json_object_get(ours, "length"), json_object_get(theirs, "length"));
    }
    return is_same;
}

/* gpudsp:axes has too little to restore coordinates from. */
static json_t *names_and_lengths(const struct input *input, json_t *axes)
{
    size_t i;
    json_t *axis, *item = json_array();
    json_array_foreach (axes, i, axis) {
        if (json_object_get(axis, "unit"))
            say_warning(
                "%s does not say all about its axes, so the coordinates of axis %zu are only its indices",
                input->name, i);
        json_array_append_new(item, json_pack("{sO? sO?}", "name", json_object_get(axis, "name"), "length",
                                              json_object_get(axis, "length")));
    }
    return item;
}

/* The first release wrote no gpudsp:item, and passes on that of its input as it stands. */
int sigmf_take_saved_axes(struct input *input, struct error *error)
{
    size_t i;
    double cells = 1;
    const json_t *global = json_object_get(input->sigmf.root, "global");
    json_t *axis, *axes = json_object_get(global, "gpudsp:axes"),
                  *item = json_object_get(global, "gpudsp:item");
    if (!json_is_array(axes) && !json_is_array(item))
        return error_set(error, -EINVAL, "it has no saved axes: gpudsp did not write it");
    item = !json_is_array(axes) || have_same_shape(item, axes) ? json_incref(item)
                                                               : names_and_lengths(input, axes);
    json_array_foreach (item, i, axis)
        cells *= json_number_value(json_object_get(axis, "length"));
    input->item = json_dumps(item, JSON_COMPACT);
    json_decref(item);
    if (cells != (double)input->channels)
        return error_set(error, -EINVAL, "its saved axes have %.0f values, but it has %" PRId64 " channels",
                         cells, input->channels);
    return input->item ? 0 : error_out_of_memory(error);
}

static int read_meta(struct input *input, const char *path, struct error *error)
{
    char *text = NULL;
    size_t bytes = 0;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_from_errno(error, "cannot open it");
    fstat(fd, &input->sidecar);
    int status = text_read(fd, SIGMF_MOST_META_BYTES, &text, &bytes, error);
    status = status < 0 ? status : sigmf_meta_parse(text, bytes, &input->sigmf, error);
    free(text);
    close(fd);
    return status;
}

/* Says which file is at fault, unless it is the one that the user named. */
static int blame(const char *file, const char *named, struct error *error)
{
    if (strcmp(file, named) != 0)
        error_prefix(error, "%s: ", name_base(file));
    return error->code;
}

int sigmf_open_pair(struct input *input, const char *path, struct error *error)
{
    char file[PATH_MAX];
    name_in_pair(path, SIGMF_META, file);
    if (read_meta(input, file, error) < 0)
        return blame(file, path, error);
    name_in_pair(path, SIGMF_DATA, file);
    if (input->sigmf.dataset)
        snprintf(file, sizeof file, "%s%.*s%s", *path == '/' ? "" : "./", (int)(name_base(path) - path), path,
                 input->sigmf.dataset);
    return bytes_open(input, file, error) < 0 ? blame(file, path, error) : sigmf_adopt(input, error);
}
