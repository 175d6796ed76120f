/* Detections as SigMF annotations, among those that the recording has. None of those is ever removed. */
#include <string.h>
#include <unistd.h>

#include "client/cli/common/say.h"
#include "client/cli/detect/recording.h"

#define GENERATOR "gpudsp detect"
#define SNR_KEY "gpudsp:snr_db"

struct annotations {
    struct draft file;
    struct recording recording;
};

/* An annotation that was there before. */
struct older {
    json_t *json;
    size_t order;
    struct detection box;
    bool is_ours;
};

static double number_of(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static int annotations_open(struct report *report, struct error *error)
{
    struct annotations *state = report->state;
    state->file = DRAFT_NONE;
    if (recording_open(&state->recording, report, error) < 0)
        return error->code;
    return draft_open(&state->file, state->recording.meta_path, NULL, error);
}

/* ---- The rest of the metadata ---- */

static void declare_extension(json_t *global)
{
    size_t i;
    json_t *extension;
    if (!json_is_array(json_object_get(global, "core:extensions")))
        json_object_set_new(global, "core:extensions", json_array());
    json_array_foreach (json_object_get(global, "core:extensions"), i, extension) {
        const char *name = json_string_value(json_object_get(extension, "name"));
        if (name && strcmp(name, "gpudsp") == 0)
            return;
    }
    json_array_append_new(json_object_get(global, "core:extensions"),
                          json_pack("{ss ss sb}", "name", "gpudsp", "version", "1.1.0", "optional", true));
}

/* The rate and centre are added if the metadata has none. Returns the first capture that has a centre. */
static const json_t *fill_in_tuning(json_t *root, const struct gpudsp_port *samples)
{
    size_t i;
    json_t *capture, *global = json_object_get(root, "global");
    if (number_of(global, "core:sample_rate") <= 0)
        json_object_set_new(global, "core:sample_rate", json_real(samples->rate));
    if (json_array_size(json_object_get(root, "captures")) == 0)
        json_object_set_new(
            root, "captures",
            json_pack("[{sI}]", "core:sample_start", (json_int_t)number_of(global, "core:offset")));
    json_array_foreach (json_object_get(root, "captures"), i, capture)
        if (json_is_number(json_object_get(capture, "core:frequency")))
            return capture;
    capture = json_array_get(json_object_get(root, "captures"), 0);
    if (samples->center != 0)
        json_object_set_new(capture, "core:frequency", json_real(samples->center));
    return capture;
}

/* Annotations count as their own metadata does, whatever --rate and --center have said. */
static void convert_detections(struct report *report, json_t *root, bool is_input_file)
{
    const struct gpudsp_port *samples = report->samples;
    const json_t *global = json_object_get(root, "global");
    double center_hz = number_of(fill_in_tuning(root, samples), "core:frequency");
    double scale = number_of(global, "core:sample_rate") / samples->rate;
    double first = number_of(json_array_get(json_object_get(root, "captures"), 0), "core:sample_start");
    int64_t offset = first < number_of(global, "core:offset") ? 0 : (int64_t)number_of(global, "core:offset");
    offset += is_input_file ? report->input->first_item : 0;
    double own_center_hz = samples->center - (is_input_file ? report->input->retuned_hz : 0);
    if (center_hz != own_center_hz || fabs(scale - 1) > 1e-9)
        say_warning("%s keeps its own rate and centre, and the annotations' frequencies follow those",
                    report->path);
    for (struct detection *signal = report->detections; signal < report->detections + report->count;
         signal++) {
        signal->start += offset;
        signal->end += offset;
        signal->low_hz = center_hz + (signal->low_hz - own_center_hz) * scale;
        signal->high_hz = center_hz + (signal->high_hz - own_center_hz) * scale;
    }
}

/* ---- Older annotations ---- */

static int by_start(const void *a, const void *b)
{
    const struct older *first = a, *second = b;
    if (first->box.start != second->box.start)
        return first->box.start < second->box.start ? -1 : 1;
    return first->order < second->order ? -1 : 1;
}

static int64_t index_of(const json_t *object, const char *key)
{
    return (int64_t)fmax(0, fmin(number_of(object, key), 0x1p61));
}

/* In the order of their starts, as SigMF wants them. NULL if out of memory. */
static struct older *list_older(const json_t *annotations)
{
    size_t i;
    json_t *json;
    struct older *list = calloc(json_array_size(annotations) + 1, sizeof *list);
    if (!list)
        return NULL;
    json_array_foreach (annotations, i, json) {
        const char *generator = json_string_value(json_object_get(json, "core:generator"));
        int64_t start = index_of(json, "core:sample_start");
        list[i] = (struct older){.json = json,
                                 .order = i,
                                 .box = {.start = start,
                                         .end = start + index_of(json, "core:sample_count"),
                                         .low_hz = number_of(json, "core:freq_lower_edge"),
                                         .high_hz = number_of(json, "core:freq_upper_edge")},
                                 .is_ours = generator && strcmp(generator, GENERATOR) == 0};
    }
    qsort(list, json_array_size(annotations), sizeof *list, by_start);
    return list;
}

/* Whether two boxes share more than half of what they span, in time and in frequency. */
static bool is_same_signal(const struct detection *a, const struct detection *b)
{
    return 2 * (min64(a->end, b->end) - max64(a->start, b->start)) >
               max64(a->end, b->end) - min64(a->start, b->start) &&
           2 * (fmin(a->high_hz, b->high_hz) - fmax(a->low_hz, b->low_hz)) >
               fmax(a->high_hz, b->high_hz) - fmin(a->low_hz, b->low_hz);
}

/* `next` is the first of the older ones that starts after the signal. */
static bool was_found_before(const struct older *list, size_t count, size_t next,
                             const struct detection *signal)
{
    int64_t length = signal->end - signal->start;
    while (next > 0 && list[next - 1].box.start >= signal->start - length)
        next--;
    for (; next < count && list[next].box.start < signal->end; next++)
        if (list[next].is_ours && is_same_signal(&list[next].box, signal))
            return true;
    return false;
}

/* ---- Writing ---- */

static json_t *describe_signal(const struct detection *signal)
{
    return json_pack("{sI sI sf sf so ss sf}", "core:sample_start", (json_int_t)signal->start,
                     "core:sample_count", (json_int_t)(signal->end - signal->start), "core:freq_lower_edge",
                     signal->low_hz, "core:freq_upper_edge", signal->high_hz, "core:label",
                     json_sprintf("%.0f dB", signal->snr_db), "core:generator", GENERATOR, SNR_KEY,
                     round(signal->snr_db * 10) / 10);
}

static bool put_annotation(FILE *file, const json_t *annotation, size_t *written)
{
    fputs((*written)++ ? ",\n        " : "\n        ", file);
    return json_dumpf(annotation, file, JSON_ENCODE_ANY) == 0;
}

/* One at a time, since a tree of them all would take a kilobyte for each. */
static bool put_annotations(FILE *file, const struct report *report, const struct older *list, size_t count)
{
    size_t next = 0, written = 0;
    bool is_good = true;
    for (const struct detection *signal = report->detections; signal < report->detections + report->count;
         signal++) {
        while (next < count && list[next].box.start <= signal->start)
            is_good &= put_annotation(file, list[next++].json, &written);
        if (was_found_before(list, count, next, signal))
            continue;
        json_t *annotation = describe_signal(signal);
        is_good &= put_annotation(file, annotation, &written);
        json_decref(annotation);
    }
    while (next < count)
        is_good &= put_annotation(file, list[next++].json, &written);
    return is_good;
}

static int write_metadata(int fd, const struct report *report, json_t *root, struct error *error)
{
    json_t *annotations = json_incref(json_object_get(root, "annotations"));
    json_object_del(root, "annotations");
    struct older *list = list_older(annotations);
    char *rest = json_dumps(root, JSON_INDENT(4));
    FILE *file = list && rest ? fdopen(dup(fd), "w") : NULL;
    bool is_good = file != NULL;
    if (file) {
        fprintf(file, "%.*s,\n    \"annotations\": [", (int)(strlen(rest) - strlen("\n}")), rest);
        is_good = put_annotations(file, report, list, json_array_size(annotations));
        fputs("\n    ]\n}\n", file);
        is_good &= !ferror(file);
        is_good &= fclose(file) == 0;
    }
    int status = is_good ? 0 : error_from_errno(error, "cannot write it");
    free(rest);
    free(list);
    json_decref(annotations);
    return status;
}

/* Nothing is replaced, so a run that has failed may add what it found all the same. */
static int annotations_finish(struct report *report, bool has_failed, struct error *error)
{
    struct annotations *state = report->state;
    if (has_failed && report->copy && access(report->copy_path, F_OK) < 0)
        return 0;
    json_t *root = recording_describe(&state->recording, report, error);
    if (!root)
        return error->code;
    declare_extension(json_object_get(root, "global"));
    convert_detections(report, root, recording_is_input_file(&state->recording));
    report_sort(report);
    int status = write_metadata(state->file.fd, report, root, error);
    json_decref(root);
    if (status == 0 && draft_publish(&state->file) < 0)
        return error_from_errno(error, "cannot give it its name");
    state->recording.is_link_unused &= status < 0;
    return status;
}

static void annotations_close(struct report *report)
{
    struct annotations *state = report->state;
    draft_close(&state->file);
    recording_close(&state->recording);
}

const struct report_kind annotations_report = {.state_bytes = sizeof(struct annotations),
                                               .open = annotations_open,
                                               .finish = annotations_finish,
                                               .close = annotations_close};
