#include "client/cli/transfer/open_input.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/quantity.h"
#include "client/cli/common/say.h"
#include "client/cli/files/hints.h"
#include "client/cli/in/readers.h"
#include "client/cli/net/net_in.h"
#include "client/cli/net/udp.h"

#define SAVED_AXES "saved"

static void note_origins(struct input *input, enum origin origin)
{
    const bool is_known[FACTS] = {*input->format != '\0', input->rate_hz > 0, input->center_hz != 0,
                                  input->utc_ns != 0};
    for (enum fact fact = 0; fact < FACTS; fact++)
        if (is_known[fact] && !input->origins[fact])
            input->origins[fact] = origin;
}

/* The name fills in what the header left open. SigMF leaves that open on purpose. */
static void take_name(struct input *input, const char *path)
{
    struct hints hints = input->sigmf.root ? (struct hints){0} : hints_from_name(path);
    note_origins(input, FROM_HEADER);
    if (input->kind == FILE_RAW && hints.format)
        snprintf(input->format, sizeof input->format, "%s", hints.format);
    input->rate_hz = input->rate_hz != 0 ? input->rate_hz : hints.rate_hz;
    input->center_hz = input->center_hz != 0 ? input->center_hz : hints.center_hz;
    input->utc_ns = input->utc_ns ? input->utc_ns : hints.utc_ns;
    input->is_from_radio |= name_is_sound(input->kind) && hints.center_hz != 0;
    note_origins(input, FROM_NAME);
}

/* A further input takes a --skip that has no name only if nothing tells its format either. */
static int open_file(struct input *input, const char *path, const struct side_options *side, int index,
                     struct error *error)
{
    const struct port_options *own = &side->named[index], *plain = &side->plain;
    const char *axes = own->axes ? own->axes : plain->axes;
    struct asked asked = {.format = own->format ? own->format : plain->format,
                          .rate_hz = own->rate_hz > 0 ? own->rate_hz : plain->rate_hz,
                          .axes = axes && strcmp(axes, SAVED_AXES) != 0 ? axes : NULL,
                          .insists = index == 0 || own->axes,
                          .skips = own->skip.is_given || (index == 0 && plain->skip.is_given)};
    if (readers_open(input, path, &asked, error) < 0)
        return error->code;
    take_name(input, path);
    const struct file_type *type = name_file_type(path);
    if (type->is_newer && input->kind == FILE_RAW && asked.format && (index == 0 || own->format) &&
        !name_same_format(asked.format, type->format))
        say_warning("the name of %s says %s, but it is read as %.20s", path, type->format, asked.format);
    if (asked.skips || (plain->skip.is_given && input->kind == FILE_RAW && !*input->format))
        return bytes_skip(input, own->skip.is_given ? own->skip.bytes : plain->skip.bytes, error);
    return 0;
}

/* Where the file's own format is certain, the same bytes of each item are only grouped in another way. */
static int take_format(struct input *input, const char *format, struct error *error)
{
    int own_bytes = name_sample_bytes(input->format), bytes = name_sample_bytes(format);
    if (input->format_is_own)
        return error_set(error, -EINVAL,
                         "its header says how its samples are coded, so it takes no --format");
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
    input->origins[FACT_FORMAT] = FROM_OPTION;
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
    if (!options.range.start.unit)
        options.range.start = plain->range.start;
    if (!options.range.duration.unit)
        options.range.duration = plain->range.duration;
    if (!options.packets)
        options.packets = plain->packets;
    if (!options.reorder_ns)
        options.reorder_ns = plain->reorder_ns;
    if (!options.backlog_bytes)
        options.backlog_bytes = plain->backlog_bytes;
    if (!options.skip.is_given && is_main)
        options.skip = plain->skip;
    options.iq = plain->iq && (is_main || input->channels != 1);
    return options;
}

static json_t *describe_axis(const struct input_axis *axis)
{
    json_t *described = json_pack("{ss sI}", "name", axis->name, "length", (json_int_t)axis->length);
    if (axis->step_hz == 0)
        return described;
    json_t *coordinates = json_array();
    for (int64_t i = 0; i < axis->length; i++)
        json_array_append_new(coordinates,
                              json_real(((double)i - (double)(axis->length - 1) / 2) * axis->step_hz));
    json_object_update_new(described,
                           json_pack("{ss sb so}", "unit", "Hz", "band", true, "coordinates", coordinates));
    return described;
}

/* Pairing values up may have used up the last axis. */
static int describe_item(struct input *input, struct error *error)
{
    json_t *axes = json_array();
    input->axes[input->axis_count - 1].length = input->channels;
    for (int i = 0; i < input->axis_count - (input->channels == 1 && !input->has_channel_axis); i++)
        json_array_append_new(axes, describe_axis(&input->axes[i]));
    input->item = json_dumps(axes, JSON_COMPACT);
    json_decref(axes);
    return input->item ? 0 : error_out_of_memory(error);
}

/* The centre in a name or a sound file is that of I and Q, and says nothing of real samples. */
static void check_center(struct input *input)
{
    if (!*input->format || name_format(input->format).is_complex)
        return;
    if (input->is_from_radio && input->channels == 2)
        say_warning("%s looks like a radio's I and Q, but is read as two real channels; say --iq",
                    input->name);
    if (input->origins[FACT_CENTER] == FROM_NAME ||
        (input->origins[FACT_CENTER] == FROM_HEADER && name_is_sound(input->kind))) {
        input->center_hz = 0;
        input->origins[FACT_CENTER] = FROM_NOWHERE;
    }
}

static void take_numbers(struct input *input, const struct port_options *options)
{
    if (options->rate_hz > 0) {
        input->rate_hz = options->rate_hz;
        input->origins[FACT_RATE] = FROM_OPTION;
    }
    if (!isnan(options->center_hz)) {
        input->center_hz = options->center_hz;
        input->origins[FACT_CENTER] = FROM_OPTION;
    }
    input->channels = options->channels ? options->channels : input->channels;
    input->range = options->range;
}

/* Takes away the options that the header leaves no room for. */
static void yield_to_header(const struct input *input, struct port_options *options)
{
    if (options->format && !name_same_format(options->format, input->format))
        say_warning("%s says that it is %s, so --format %.20s is not used", input->name, input->format,
                    options->format);
    if (options->rate_hz > 0 && !input_same_hertz(options->rate_hz, input->rate_hz))
        say_warning("%s says that its rate is %.12g Hz, so --rate is not used", input->name, input->rate_hz);
    if (input->center_hz != 0 && !isnan(options->center_hz) &&
        !input_same_hertz(options->center_hz, input->center_hz))
        say_warning("%s says that its centre is %.12g Hz, so --center is not used", input->name,
                    input->center_hz);
    options->format = NULL;
    options->rate_hz = 0;
    if (input->center_hz != 0)
        options->center_hz = NAN;
}

static int apply_options(struct input *input, struct port_options options, struct error *error)
{
    if (input->header_beats_options)
        yield_to_header(input, &options);
    if (options.channels > 1 && input->has_one_channel)
        return error_set(error, -EINVAL, "its packets hold one channel, so it takes no --channels");
    bool is_saved = options.axes && strcmp(options.axes, SAVED_AXES) == 0;
    if (is_saved ? !input->sigmf.root : options.axes && input->kind != FILE_NPY)
        return error_set(
            error, -EINVAL,
            "--axes describes .npy files, or is 'saved' for SigMF that gpudsp wrote; raw samples take "
            "--channels");
    if (options.channels && (is_saved || input->axis_count))
        return error_set(error, -EINVAL, "--channels would undo the axes that %s gives it",
                         options.axes ? "--axes" : "its header");
    if (options.levels && input->format_is_own)
        return error_set(error, -EINVAL,
                         "its header says how its samples are coded, so it takes no --levels");
    if ((options.format && take_format(input, options.format, error) < 0) ||
        (options.levels && take_levels(input, options.levels, error) < 0))
        return error->code;
    take_numbers(input, &options);
    if (options.iq && pair_channels(input, error) < 0)
        return error->code;
    check_center(input);
    if (is_saved)
        return sigmf_take_saved_axes(input, error);
    sigmf_warn_of_lost_frequencies(input);
    return input->axis_count ? describe_item(input, error) : 0;
}

static int open_address(struct input *input, const char *address, const struct side_options *side, int index,
                        struct error *error)
{
    struct port_options options = options_for(input, side, index);
    if (net_open(input, address, &options, index == 0 || side->named[index].rate_hz > 0, error) < 0)
        return error->code;
    note_origins(input, FROM_HEADER);
    return 0;
}

static bool says_how_to_receive(const struct port_options *options)
{
    return options->packets || options->reorder_ns || options->backlog_bytes;
}

/* Such options with no name are for whichever inputs are addresses. */
static int open_path(struct input *input, const char *path, const struct side_options *side, int index,
                     struct error *error)
{
    if (udp_is_address(path))
        return open_address(input, path, side, index, error);
    bool is_misplaced = index == 0 && says_how_to_receive(&side->plain);
    for (int i = 1; i < side->named_count; i++)
        is_misplaced &= !udp_is_address(side->named[i].path);
    if (is_misplaced || says_how_to_receive(&side->named[index]))
        return error_set(
            error, -EINVAL,
            "it is a file or a pipe; --packets, --reorder and --backlog are for udp://ADDRESS:PORT");
    return open_file(input, path, side, index, error);
}

int input_open(struct input *input, const struct side_options *options, int index, const char *main_path,
               struct error *error)
{
    const struct port_options *own = &options->named[index];
    const char *path = index == 0 ? main_path : own->path;
    *input = (struct input){.name = path && strcmp(path, "-") == 0 ? "standard input" : path,
                            .port = own->name,
                            .fd = -1,
                            .records = 1,
                            .record_bytes = -1,
                            .granule = 1};
    if ((!path || open_path(input, path, options, index, error) == 0) &&
        apply_options(input, options_for(input, options, index), error) == 0)
        return 0;
    if (path)
        error_prefix(error, "%s: ", input->name);
    return error->code;
}
