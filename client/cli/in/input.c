#include "client/cli/in/input.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/io.h"
#include "base/quantity.h"
#include "client/cli/files/npy.h"
#include "client/cli/in/readers.h"
#include "client/cli/say.h"

#define MAGIC_BYTES 16
#define TAR_MAGIC_AT 257
#define SAVED_AXES "saved"

/* ---- Opening ---- */

/* A header that is taken for samples would spoil the result, whatever the file is called. */
static enum file_kind kind_by_magic(const char *start, int64_t bytes)
{
    if (bytes < MAGIC_BYTES)
        return FILE_RAW;
    if (bytes > TAR_MAGIC_AT + 6 && memcmp(start + TAR_MAGIC_AT, "ustar", 5) == 0 &&
        strchr(" ", start[TAR_MAGIC_AT + 5]))
        return FILE_SIGMF_ARCHIVE;
    if (memcmp(start, NPY_MAGIC, NPY_MAGIC_BYTES) == 0)
        return FILE_NPY;
    if (memcmp(start + 8, "WAVE", 4) == 0 && start[0] == 'R')
        return FILE_WAV;
    if (memcmp(start, "riff.\x91\xcf\x11", 8) == 0)
        return FILE_W64;
    return memcmp(start, "fLaC", 4) == 0 && memcmp(start + 5, "\0\0\42", 3) == 0 ? FILE_FLAC : FILE_RAW;
}

static bool is_sigmf_base(const char *path)
{
    char meta[PATH_MAX];
    struct stat file;
    name_in_pair(path, SIGMF_META, meta);
    return (stat(path, &file) < 0 || S_ISDIR(file.st_mode)) && access(meta, F_OK) == 0;
}

static int open_file(struct input *input, const char *path, const char *axes, bool insists,
                     struct error *error)
{
    const struct file_type *type = name_file_type(path);
    char start[TAR_MAGIC_AT + MAGIC_BYTES];
    input->kind = strcmp(path, "-") != 0 && is_sigmf_base(path) ? FILE_SIGMF : type->kind;
    if (input->kind == FILE_SIGMF)
        return sigmf_open_pair(input, path, error);
    if (bytes_open(input, path, error) < 0)
        return error->code;
    enum file_kind found = kind_by_magic(start, io_read_all_at(input->fd, start, sizeof start, 0));
    input->kind = found == FILE_RAW ? input->kind : found;
    switch (input->kind) {
    case FILE_RAW:
        snprintf(input->format, sizeof input->format, "%s", type->format ? type->format : "");
        return 0;
    case FILE_NPY:
        return npy_describe(input, axes && strcmp(axes, SAVED_AXES) != 0 ? axes : NULL, insists, error);
    case FILE_WAV:
    case FILE_RF64:
    case FILE_W64:
    case FILE_FLAC:
        return sound_describe(input, error);
    case FILE_SIGMF_ARCHIVE:
    case FILE_SIGMF_COMPRESSED:
        return sigmf_describe_archive(input, error);
    default:
        return error_set(error, -EINVAL, "%s files cannot be read; use SigMF, WAV, FLAC, .npy or raw samples",
                         type->extension);
    }
}

/* Where the file's own format is certain, the same bytes of each item are only grouped in another way. */
static int take_format(struct input *input, const char *format, struct error *error)
{
    int own_bytes = name_sample_bytes(input->format), bytes = name_sample_bytes(format);
    if (input->format_is_certain && own_bytes > 1 && !name_same_parts(format, input->format))
        return error_set(error, -EINVAL, "it holds %s, not %.20s, and needs no --format", input->format,
                         format);
    if (input->format_is_certain && name_format(format).packed_bits && own_bytes == 1) {
        int bits = format_bits(name_format(format)) * format_parts(name_format(format));
        if (input->channels > 1 && input->channels * 8 % bits)
            return error_set(error, -EINVAL,
                             "its rows of %" PRId64 " bytes do not make whole samples of %.20s",
                             input->channels, format);
        input->channels = input->channels > 1 ? input->channels * 8 / bits : 1;
        input->has_channel_axis = false;
    } else if (input->format_is_certain && bytes && bytes != own_bytes) {
        int64_t row_bytes = multiply_saturating(input->channels, own_bytes);
        if (row_bytes > own_bytes && row_bytes % bytes)
            return error_set(error, -EINVAL, "its %" PRId64 " channels do not make whole samples of %.20s",
                             input->channels, format);
        input->channels = max64(1, row_bytes / bytes);
        input->has_channel_axis = false;
    }
    snprintf(input->format, sizeof input->format, "%s", format);
    return 0;
}

static int take_levels(struct input *input, const char *text, struct error *error)
{
    for (input->level_count = 0; input->level_count < MOST_LEVELS; text++) {
        char word[64];
        size_t length = strcspn(text += strspn(text, " "), ",");
        snprintf(word, sizeof word, "%.*s", (int)length, text);
        if (quantity_parse(word, "", &input->levels[input->level_count++], error) < 0) {
            error_prefix(error, "--levels: ");
            return -EINVAL;
        }
        if (!*(text += length))
            return 0;
    }
    return error_set(error, -E2BIG, "--levels: that is past the limit of %d", MOST_LEVELS);
}

static int pair_channels(struct input *input, struct error *error)
{
    if (name_format(input->format).in_words && !name_format(input->format).is_complex)
        return error_set(error, -EINVAL, "--iq cannot pair up the samples of %s", input->format);
    if (tolower(*input->format) != 'r')
        return 0;
    if (input->channels == 0 || input->channels % 2)
        return error_set(error, -EINVAL, "--iq takes its channels in pairs, but it has %" PRId64,
                         max64(1, input->channels));
    *input->format = 'c';
    input->channels /= 2;
    input->has_channel_axis = false;
    return 0;
}

/* What is said of one input: by its name, or else without one. A further input takes an option that has no
 * name only where its own file does not tell. */
static struct port_options options_for(const struct input *input, const struct side_options *side, int index)
{
    const struct port_options *plain = &side->plain;
    struct port_options options = side->named[index];
    bool is_main = index == 0;
    bool holds_parts =
        input->kind == FILE_NPY && input->format[1] != 'f' && plain->format &&
        (name_sample_bytes(input->format) == 1 || name_same_parts(plain->format, input->format));
    bool is_sigmf = input->sigmf.root != NULL;
    if (!options.levels && (is_main || (!options.format && !*input->format)))
        options.levels = plain->levels;
    if (!options.format && (is_main || !*input->format || holds_parts))
        options.format = plain->format;
    if (options.rate_hz == 0 && (is_main || input->rate_hz == 0))
        options.rate_hz = plain->rate_hz;
    if (isnan(options.center_hz) && (is_main || input->center_hz == 0))
        options.center_hz = plain->center_hz;
    if (options.channels == 0 && (is_main || input->channels == 0))
        options.channels = plain->channels;
    if (!options.axes && plain->axes && (is_main || (is_sigmf && strcmp(plain->axes, SAVED_AXES) == 0)))
        options.axes = plain->axes;
    options.iq = plain->iq && (is_main || input->channels != 1);
    return options;
}

/* Pairing values up may have used up the last axis. */
static int describe_item(struct input *input, struct error *error)
{
    json_t *axes = json_array();
    input->axes[input->axis_count - 1].length = input->channels;
    for (int i = 0; i < input->axis_count - (input->channels == 1 && !input->has_channel_axis); i++)
        json_array_append_new(axes, json_pack("{ss sI}", "name", input->axes[i].name, "length",
                                              (json_int_t)input->axes[i].length));
    input->item = json_dumps(axes, JSON_COMPACT);
    json_decref(axes);
    return input->item ? 0 : error_out_of_memory(error);
}

static int apply_options(struct input *input, struct port_options options, struct error *error)
{
    bool is_saved = options.axes && strcmp(options.axes, SAVED_AXES) == 0;
    if (is_saved ? !input->sigmf.root : options.axes && input->kind != FILE_NPY)
        return error_set(
            error, -EINVAL,
            "--axes describes .npy files, or is 'saved' for SigMF that gpudsp wrote; raw samples take "
            "--channels");
    if (options.channels && (is_saved || input->axis_count))
        return error_set(error, -EINVAL, "--channels would undo the axes that --axes gives it");
    if ((options.format && take_format(input, options.format, error) < 0) ||
        (options.levels && take_levels(input, options.levels, error) < 0))
        return error->code;
    input->rate_hz = options.rate_hz > 0 ? options.rate_hz : input->rate_hz;
    input->center_hz = isnan(options.center_hz) ? input->center_hz : options.center_hz;
    input->channels = options.channels ? options.channels : input->channels;
    if (options.iq && pair_channels(input, error) < 0)
        return error->code;
    if (is_saved)
        return sigmf_take_saved_axes(input, error);
    sigmf_warn_of_lost_frequencies(input);
    return input->axis_count ? describe_item(input, error) : 0;
}

int input_open(struct input *input, const struct side_options *options, int index, const char *main_path,
               struct error *error)
{
    const struct port_options *own = &options->named[index];
    const char *path = index == 0 ? main_path : own->path,
               *axes = own->axes ? own->axes : options->plain.axes;
    *input = (struct input){.name = path && strcmp(path, "-") == 0 ? "standard input" : path,
                            .port = own->name,
                            .fd = -1,
                            .records = 1,
                            .record_bytes = -1,
                            .granule = 1};
    if ((!path || open_file(input, path, axes, index == 0 || own->axes, error) == 0) &&
        apply_options(input, options_for(input, options, index), error) == 0)
        return 0;
    if (path)
        error_prefix(error, "%s: ", input->name);
    return error->code;
}

void input_close(struct input *input)
{
    if (input->source && input->source->close)
        input->source->close(input);
    if (input->fd >= 0)
        close(input->fd);
    sigmf_meta_release(&input->sigmf);
    free(input->item);
}

int input_measure(struct input *input, const struct gpudsp_port *port, struct error *error)
{
    const struct sigmf_meta *sigmf = &input->sigmf;
    int64_t item_bytes = (int64_t)port->item_bytes;
    input->pack_items = port->pack_items;
    input->item_bytes = item_bytes;
    input->length = input->record_bytes < 0 ? -1 : input->record_bytes / item_bytes;
    input->end = input->length < 0 ? INT64_MAX : input->records * input->length * item_bytes;
    if (item_bytes % input->granule || (input->kind == FILE_NPY && input->record_bytes % item_bytes))
        return error_set(error, -EINVAL,
                         "%s: its shape does not divide into items of that --format and --channels",
                         input->name);
    if (sigmf->header_count && sigmf->headers[sigmf->header_count - 1].item > input->length)
        return error_set(error, -EINVAL,
                         "%s: it is cut short: a capture with header bytes starts past its end", input->name);
    if (input->length >= 0 && sigmf->last_start > input_items(input, input->length))
        say_warning("%s may be cut short: it has %" PRId64
                    " samples, but a capture or annotation starts at %" PRId64,
                    input->name, input_items(input, input->length), sigmf->last_start);
    return 0;
}

/* ---- Reading ---- */

void input_narrow(struct input *input, int64_t first, int64_t count)
{
    input->first = input->position = first * input->item_bytes;
    input->end = (first + count) * input->item_bytes;
}

/* Reads no further than the next of SigMF's headers. */
static int64_t read_run(struct input *input, char *to, int64_t bytes, struct error *error)
{
    int64_t next_item,
        skipped = sigmf_meta_skipped(&input->sigmf, input->position / input->item_bytes, &next_item);
    bytes =
        min64(bytes, min64(input->end, multiply_saturating(next_item, input->item_bytes)) - input->position);
    int64_t got =
        bytes ? input->source->read(input, to, bytes, input->data_offset + skipped + input->position, error)
              : 0;
    if (got == 0 && bytes > 0 && input->length >= 0)
        got =
            error_set(error, -ENODATA, "it ends after %" PRId64 " of the %" PRId64 " items that it promises",
                      input->position / input->item_bytes, input->records * input->length);
    enum file_kind found =
        input->position == 0 && input->kind == FILE_RAW ? kind_by_magic(to, got) : FILE_RAW;
    if (found != FILE_RAW)
        got = error_set(error, -EINVAL,
                        "it is %s, and a pipe takes only raw samples; give the file's name instead",
                        found == FILE_NPY             ? "an .npy file"
                        : found == FILE_SIGMF_ARCHIVE ? "an archive"
                                                      : "a sound file");
    if (got < 0)
        error_prefix(error, "cannot read %s: ", input->name);
    input->position += max64(got, 0);
    return got;
}

int64_t input_read(struct input *input, char *to, int64_t bytes, struct error *error)
{
    int64_t total = 0, got;
    do {
        got = read_run(input, to + total, bytes - total, error);
        total += got;
    } while (got > 0 && !input->is_pipe);
    return got < 0 ? got : total;
}

int64_t input_stray_bytes(const struct input *input)
{
    return (input->record_bytes < 0 ? input->position : input->record_bytes) % input->item_bytes;
}

bool input_has_grown(const struct input *input)
{
    struct stat now;
    return !input->is_pipe && fstat(input->fd, &now) == 0 && now.st_size > input->file.st_size;
}
