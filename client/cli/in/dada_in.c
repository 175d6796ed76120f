/* DADA: HDR_SIZE bytes of text, with a key and its value on each line, and then samples. Files of one
 * observation that have been joined repeat that, with FILE_SIZE bytes of samples in each *piece*. */
#include <inttypes.h>
#include <string.h>

#include "base/io.h"
#include "client/cli/common/say.h"
#include "client/cli/common/utc.h"
#include "client/cli/in/keys.h"
#include "client/cli/in/readers.h"
#include "client/cli/in/telescope.h"
#include "syntax/chain.h"

#define USUAL_HEADER_BYTES 4096
#define MOST_HEADER_BYTES MIB
#define MOST_BYTES ((int64_t)1 << 60)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct header {
    int64_t header_bytes, piece_bytes, offset_bytes; /* HDR_SIZE, FILE_SIZE and OBS_OFFSET */
    int64_t bits, parts, pols, channels;
};

/* ---- The text ---- */

static json_t *parse(const char *text)
{
    json_t *keys = json_object();
    if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        text += strlen(BYTE_ORDER_MARK);
    for (; *(text += strspn(text, " \t\r\n")); text += strcspn(text, "\r\n")) {
        size_t key_bytes = strspn(text, NAME_LETTERS);
        keys_add(keys, text, key_bytes, text + key_bytes, strcspn(text + key_bytes, "#\r\n"));
    }
    return keys;
}

/* The keys in the `bytes` at `offset`, for the caller to release. */
static json_t *read_keys(const struct input *input, int64_t offset, int64_t bytes)
{
    char *text = calloc(1, (size_t)bytes + 1);
    json_t *keys = text && io_read_all_at(input->fd, text, (size_t)bytes, offset) > 0 ? parse(text) : NULL;
    free(text);
    return keys;
}

static bool is_at_start(const char *start, int64_t bytes)
{
    char text[USUAL_HEADER_BYTES + 1] = "";
    memcpy(text, start, (size_t)clamp64(bytes, 0, USUAL_HEADER_BYTES));
    json_t *keys = parse(text);
    bool found = keys_have(keys, "HDR_SIZE") || (keys_have(keys, "NBIT") && keys_have(keys, "NPOL"));
    json_decref(keys);
    return found;
}

static int read_header(const json_t *keys, struct header *header, struct error *error)
{
    *header = (struct header){.header_bytes = USUAL_HEADER_BYTES, .channels = 1};
    if (keys_require(keys, (const char *const[]){"HDR_SIZE", "NBIT", "NDIM", "NPOL", NULL}, error) < 0 ||
        keys_whole(keys, "HDR_SIZE", 1, MOST_HEADER_BYTES, &header->header_bytes, error) < 0 ||
        keys_whole(keys, "FILE_SIZE", 0, MOST_BYTES, &header->piece_bytes, error) < 0 ||
        keys_whole(keys, "OBS_OFFSET", 0, MOST_BYTES, &header->offset_bytes, error) < 0 ||
        keys_whole(keys, "NBIT", -64, 64, &header->bits, error) < 0 ||
        keys_whole(keys, "NDIM", 1, 2, &header->parts, error) < 0 ||
        keys_whole(keys, "NPOL", 1, TELESCOPE_MOST_CELLS, &header->pols, error) < 0 ||
        keys_whole(keys, "NCHAN", 1, TELESCOPE_MOST_CELLS, &header->channels, error) < 0)
        return -EINVAL;
    header->bits = llabs(header->bits); /* some write -32 for floats, as FITS does */
    return 0;
}

/* ---- What it means ---- */

/* Each instrument codes fewer than 8 bits in its own way, and the header does not say which. */
static int choose_format(struct input *input, const struct header *header, const struct asked *asked,
                         struct error *error)
{
    if (header->bits == 8 || header->bits == 16 || header->bits == 32)
        snprintf(input->format, sizeof input->format, "%c%c%d", header->parts == 2 ? 'c' : 'r',
                 header->bits == 32 ? 'f' : 'i', (int)header->bits);
    else if (!asked->format)
        return error_set(
            error, -EINVAL,
            "its header's NBIT is %" PRId64
            ", and DADA does not say how such samples are coded; give --format, and perhaps --levels",
            header->bits);
    return 0;
}

/* ORDER has a letter for time, frequency and polarization, with the slowest first. */
static int check_layout(const json_t *keys, const struct header *header, struct error *error)
{
    const char *order = keys_text(keys, "ORDER");
    size_t before_time = strcspn(order, "T");
    int64_t antennas = 1, beams = 1;
    if (keys_whole(keys, "NANT", 0, MOST_BYTES, &antennas, error) < 0 ||
        keys_whole(keys, "NBEAM", 0, MOST_BYTES, &beams, error) < 0)
        return -EINVAL;
    if (antennas > 1 || beams > 1)
        return error_set(error, -EINVAL, "it has several antennas or beams, whose layout DADA does not say");
    if (strcmp(keys_text(keys, "INSTRUMENT"), "MKBF") == 0)
        return error_set(error, -EINVAL, "the heaps of MeerKAT's beamformer, MKBF, cannot be read");
    if (strspn(order, "TFPS") < strlen(order) || (header->channels > 1 && memchr(order, 'F', before_time)) ||
        (header->pols > 1 && memchr(order, 'P', before_time)))
        return error_set(error, -EINVAL, "its header's ORDER is %.20s, but time must come first, as in TFP",
                         order);
    return 0;
}

static int describe_item(struct input *input, const json_t *keys, const struct header *header,
                         struct error *error)
{
    double middle_mhz = 0, width_mhz = 0;
    if (check_layout(keys, header, error) < 0 || keys_number(keys, "FREQ", &middle_mhz, error) < 0 ||
        keys_number(keys, "BW", &width_mhz, error) < 0)
        return -EINVAL;
    double step_hz = telescope_set_band(input, middle_mhz, width_mhz, header->channels, header->parts == 1);
    struct input_axis pol = {"pol", header->pols}, freq = {"freq", header->channels, step_hz};
    bool pol_is_last = strstr(keys_text(keys, "ORDER"), "FP") != NULL;
    return telescope_set_axes(
        input, (struct input_axis[]){pol_is_last ? freq : pol, pol_is_last ? pol : freq}, 2, error);
}

/* UTC_START is that of the observation, and this file begins OBS_OFFSET bytes into it. */
static int describe_time(struct input *input, const json_t *keys, const struct header *header,
                         struct error *error)
{
    double step_us = 0, picoseconds = 0, mjd = 0;
    if (keys_number(keys, "TSAMP", &step_us, error) < 0 || keys_number(keys, "MJD_START", &mjd, error) < 0 ||
        keys_number(keys, "PICOSECONDS", &picoseconds, error) < 0)
        return -EINVAL;
    if (keys_have(keys, "TSAMP") && step_us < 1e-9)
        return error_set(error, -EINVAL, "its header's TSAMP must be above 0");
    input->rate_hz = step_us > 0 ? (double)(1e6L / strtold(keys_text(keys, "TSAMP"), NULL)) : 0;

    int64_t start_ns = utc_after(utc_parse(keys_text(keys, "UTC_START")), picoseconds * 1e-12);
    if (!start_ns && keys_have(keys, "UTC_START"))
        say_warning("%s: its header's UTC_START, '%.40s', is not a time such as 2026-01-31-12:30:00",
                    input->name, keys_text(keys, "UTC_START"));
    if (!start_ns && mjd > 0)
        start_ns = utc_from_mjd(0, strtold(keys_text(keys, "MJD_START"), NULL) * 86400);
    int64_t item_bits = header->bits * header->parts * header->pols * header->channels;
    if (header->offset_bytes == 0)
        input->utc_ns = start_ns;
    else if (input->rate_hz > 0 && item_bits > 0)
        input->utc_ns = utc_after(start_ns, 8.0L * header->offset_bytes / item_bits / input->rate_hz);
    return 0;
}

/* ---- Pieces ---- */

struct pieces {
    struct header first;
    int64_t checked; /* the last piece whose header has been */
};

static int check_piece(const struct input *input, const struct header *first, int64_t piece,
                       struct error *error)
{
    struct header header, expected = *first;
    json_t *keys = read_keys(input, piece * (first->header_bytes + first->piece_bytes), first->header_bytes);
    int status = read_header(keys, &header, error);
    json_decref(keys);
    expected.offset_bytes += piece * first->piece_bytes;
    if (status == 0 && memcmp(&header, &expected, sizeof header) != 0)
        status =
            error_set(error, -EINVAL, "its OBS_OFFSET, sizes or samples do not follow from those before");
    if (status < 0)
        error_prefix(error, "of the files that were joined to make it, number %" PRId64 ": ", piece + 1);
    return status;
}

static int64_t read_pieces(struct input *input, char *to, int64_t bytes, int64_t offset, struct error *error)
{
    struct pieces *pieces = input->state;
    const struct header *first = &pieces->first;
    int64_t piece = offset / first->piece_bytes;
    if (piece != pieces->checked && check_piece(input, first, piece, error) < 0)
        return error->code;
    pieces->checked = piece;
    return bytes_read_at(input, to, min64(bytes, first->piece_bytes - offset % first->piece_bytes),
                         offset + (piece + 1) * first->header_bytes, error);
}

static int join_pieces(struct input *input, const struct header *header, struct error *error)
{
    static const struct contents joined = {read_pieces, bytes_free_state};
    struct pieces *pieces = input->state = calloc(1, sizeof *pieces);
    if (!pieces)
        return error_out_of_memory(error);
    pieces->first = *header;
    input->contents = &joined;
    input->data_offset = 0;
    int64_t stride = header->header_bytes + header->piece_bytes, rest = input->file.st_size % stride;
    input->record_bytes =
        input->file.st_size / stride * header->piece_bytes + max64(0, rest - header->header_bytes);
    if (rest)
        say_warning("%s is cut short: its last piece has %" PRId64 " of its %" PRId64 " bytes", input->name,
                    rest, stride);
    return 0;
}

/* Some recorders count the header in FILE_SIZE. */
static int find_samples(struct input *input, const struct header *header, struct error *error)
{
    char next[USUAL_HEADER_BYTES];
    int64_t promised = header->piece_bytes;
    input->data_offset = header->header_bytes;
    input->record_bytes = input->file.st_size - header->header_bytes;
    if (promised == 0 || promised == input->record_bytes || promised == input->file.st_size)
        return 0;
    if (is_at_start(next, io_read_all_at(input->fd, next, sizeof next, header->header_bytes + promised)))
        return join_pieces(input, header, error);
    say_warning("%s is %s: its header's FILE_SIZE promises %" PRId64 " bytes of samples, but %" PRId64
                " follow",
                input->name, promised > input->record_bytes ? "cut short" : "longer than it says", promised,
                input->record_bytes);
    return 0;
}

static int find_header_bytes(const struct input *input, int64_t *bytes, struct error *error)
{
    char start[USUAL_HEADER_BYTES];
    if (!is_at_start(start, io_read_all_at(input->fd, start, sizeof start, 0)))
        return error_set(error, NO_HEADER, "it has no DADA header");
    json_t *keys = read_keys(input, 0, *bytes = USUAL_HEADER_BYTES);
    int status = keys_whole(keys, "HDR_SIZE", 1, MOST_HEADER_BYTES, bytes, error);
    json_decref(keys);
    if (status == 0 && *bytes > input->file.st_size)
        return error_set(error, -EINVAL, "it is cut short within its header of %" PRId64 " bytes", *bytes);
    return status;
}

static int describe(struct input *input, const struct asked *asked, struct error *error)
{
    struct header header;
    int64_t header_bytes;
    if (find_header_bytes(input, &header_bytes, error) < 0)
        return error->code;
    json_t *keys = read_keys(input, 0, header_bytes);
    int status = read_header(keys, &header, error);
    if (status == 0 && header.header_bytes != header_bytes)
        status = error_set(error, -EINVAL, "its header's text runs past its HDR_SIZE");
    status = status ? status : choose_format(input, &header, asked, error);
    status = status ? status : describe_item(input, keys, &header, error);
    status = status ? status : describe_time(input, keys, &header, error);
    json_decref(keys);
    return status ? status : find_samples(input, &header, error);
}

const struct reader dada_reader = {"a DADA file", is_at_start, describe};
