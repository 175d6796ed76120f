/* gpudsp extract: a recording for each annotation. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "client/cli/transfer/open_input.h"
#include "client/cli/transfer/queue.h"

#define SAMPLES_A_HERTZ 2 /* at least, so that a demodulator has some to choose from */
#define LEAST_CYCLES 4    /* of its own bandwidth that a cut lasts */
#define WHOLE_BAND 0.8    /* of the rate. A wider annotation is not filtered */

struct extraction {
    const char *path, *folder;
    char extension[32];
    struct input recording;
    const json_t *annotations;
    char output_paths[MOST_PUMPS][PATH_MAX];
    char chain_texts[MOST_PUMPS][128];
    struct chain chains[MOST_PUMPS];
    char name[32];
};

static double number_of(const json_t *annotation, const char *key)
{
    const json_t *value = json_object_get(annotation, key);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

/* ---- One annotation ---- */

/* With no count, it lasts as long as its capture. */
static int find_items(const struct input *input, const json_t *annotation, int64_t *first, int64_t *count,
                      struct error *error)
{
    double start = number_of(annotation, "core:sample_start") - (double)input->sigmf.offset;
    double length = number_of(annotation, "core:sample_count");
    int64_t item_bytes = name_sample_bytes(input->format) * input->channels;
    int64_t end = input->record_bytes / max64(item_bytes, 1);
    if (!(start >= 0 && start < (double)end))
        return error_set(error, -ERANGE,
                         "its core:sample_start is missing, or outside the %" PRId64 " samples", end);
    if (length < 1)
        return error_set(error, -ERANGE, "it has no samples");
    *first = (int64_t)start;
    for (int64_t i = 0; isnan(length) && i < input->sigmf.capture_count; i++)
        if (input->sigmf.captures[i].item > *first)
            end = min64(end, input->sigmf.captures[i].item);
    *count = (int64_t)fmin(length, (double)(end - *first));
    return 0;
}

static double round_rate_up(double hz)
{
    static const double steps[] = {10, 12, 16, 20, 25, 32, 40, 50, 64, 80, 100};
    double scale = pow(10, floor(log10(hz)) - 1);
    size_t i = 0;
    while (i + 1 < ARRAY_LENGTH(steps) && steps[i] * scale < hz)
        i++;
    return steps[i] * scale;
}

static int write_chain(const struct input *input, const json_t *annotation, int64_t first, int64_t count,
                       char *text, size_t bytes, struct error *error)
{
    double moved_hz = input->center_hz - input->sigmf.center_hz, rate_hz = input->rate_hz;
    double one = number_of(annotation, "core:freq_lower_edge") + moved_hz;
    double other = number_of(annotation, "core:freq_upper_edge") + moved_hz;
    snprintf(text, bytes, "gain factor=1");
    if (isnan(one) || isnan(other))
        return 0;
    if (rate_hz <= 0)
        return error_set(error, -EINVAL, "tuning to it needs the sample rate; give --rate");
    double center_hz = input->center_hz + sigmf_meta_retuned_hz(&input->sigmf, first);
    double low = fmax(fmin(one, other), center_hz - rate_hz / 2);
    double high = fmin(fmax(one, other), center_hz + rate_hz / 2);
    if (low > high)
        return error_set(error, -ERANGE,
                         "%.12g to %.12g Hz is outside the recording's band, %.12g to %.12g Hz", one, other,
                         center_hz - rate_hz / 2, center_hz + rate_hz / 2);
    double width_hz = fmax(high - low, LEAST_CYCLES * rate_hz / (double)count);
    if (width_hz <= WHOLE_BAND * rate_hz)
        snprintf(text, bytes, "tune freq=%.13g rate=%.15g bandwidth=%.6g", (low + high) / 2,
                 fmin(round_rate_up(SAMPLES_A_HERTZ * width_hz), rate_hz), width_hz);
    return 0;
}

/* Leaves the input only the annotation `index`, and those after it that start within it, so that the work for
 * each does not grow with their number. */
static void keep_annotations(struct input *input, const json_t *annotations, size_t index, int64_t count)
{
    double end = number_of(json_array_get(annotations, index), "core:sample_start") + (double)count;
    json_t *root = json_copy(input->sigmf.root), *kept = json_array();
    do
        json_array_append(kept, json_array_get(annotations, index));
    while (number_of(json_array_get(annotations, ++index), "core:sample_start") < end);
    json_object_set_new(root, "annotations", kept);
    json_decref(input->sigmf.root);
    input->sigmf.root = root;
}

static int start_cut(void *context, int index, int slot, struct transfer *transfer, struct runner *runner,
                     struct error *error)
{
    struct extraction *extraction = context;
    const json_t *annotation = json_array_get(extraction->annotations, (size_t)index);
    struct input *input = transfer->ports.inputs;
    char *text = extraction->chain_texts[slot], *path = extraction->output_paths[slot];
    int64_t first = 0, count = 0;
    int status = transfer_open_again(transfer, runner, &extraction->recording, error);
    if (status || find_items(input, annotation, &first, &count, error) < 0 ||
        write_chain(input, annotation, first, count, text, sizeof *extraction->chain_texts, error) < 0)
        return status ? status : EXIT_USAGE;
    extraction->chains[slot] = (struct chain){.text = text};
    runner->chain = &extraction->chains[slot];
    input->range = (struct range){{MARK_ITEMS, .items = first}, {MARK_ITEMS, .items = count}};
    keep_annotations(input, extraction->annotations, (size_t)index, count);

    const char *base = name_base(extraction->path);
    int digits = snprintf(NULL, 0, "%zu", json_array_size(extraction->annotations) - 1);
    snprintf(path, PATH_MAX, "%s/%.*s_%0*d%s", extraction->folder, name_stem_length(base), base, digits,
             index, extraction->extension);
    return transfer_start(transfer, path, name_file_type(path), error);
}

static const char *name_cut(void *context, int index)
{
    struct extraction *extraction = context;
    snprintf(extraction->name, sizeof extraction->name, "annotation %d", index);
    return extraction->name;
}

/* ---- The command ---- */

static int open_recording(struct extraction *extraction, const struct options *options, struct error *error)
{
    struct input *recording = &extraction->recording;
    if (input_open(recording, &options->inputs, 0, extraction->path, error) < 0)
        return error->code;
    extraction->annotations = json_object_get(recording->sigmf.root, "annotations");
    if (json_array_size(extraction->annotations) == 0)
        return error_set(error, -EINVAL, "%s has no SigMF annotations; 'gpudsp detect' can write some",
                         recording->name);
    if (recording->is_pipe)
        return error_set(error, -EINVAL, "the samples of %s are a pipe, which can be read only once",
                         recording->name);
    return 0;
}

static int extract_main(const struct options *options, struct error *error)
{
    const char *extension = options->out_ext ? options->out_ext : SIGMF_META;
    if (!options->out_dir) {
        error_format(error, -EINVAL, "usage: gpudsp extract [options] IN --out-dir DIR");
        return EXIT_USAGE;
    }
    struct extraction extraction = {options->arguments[0], options->out_dir};
    snprintf(extraction.extension, sizeof extraction.extension, ".%s", extension + (*extension == '.'));
    int status = EXIT_USAGE;
    if (name_check_extension(extraction.extension, error) < 0)
        return status;
    if (open_recording(&extraction, options, error) == 0)
        status = queue_run(&(struct queue){.options = options,
                                           .count = (int)json_array_size(extraction.annotations),
                                           .most_at_once = MOST_PUMPS,
                                           .context = &extraction,
                                           .start = start_cut,
                                           .name = name_cut},
                           error);
    input_close(&extraction.recording);
    return status;
}

const struct command command_extract = {
    .name = "extract",
    .synopsis = "IN --out-dir DIR",
    .summary = "Tune to each annotation of a SigMF recording, and cut it out",
    .examples = "Each file has IN's name and the annotation's number, and its own centre, rate and time.\n\n"
                "  gpudsp detect --rate 2.4M --center 433.92M capture.cu8 capture.sigmf-meta\n"
                "  gpudsp extract capture.sigmf-meta --out-dir signals\n",
    .groups = OPTIONS_INPUT | OPTIONS_EXTRACT,
    .least_arguments = 1,
    .most_arguments = 1,
    .run = extract_main,
};
