#include "client/cli/in/guppi_header.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/io.h"
#include "client/cli/common/utc.h"
#include "client/cli/in/keys.h"
#include "client/cli/in/telescope.h"

#define CARD_BYTES 80
#define KEY_BYTES 8
#define CARDS_AT_ONCE 32
#define MOST_CARDS 2560
#define DIRECT_IO_BYTES 512
#define MOST_COUNT ((int64_t)1 << 53)

static bool is_text(const char *card)
{
    for (int i = 0; i < CARD_BYTES; i++)
        if ((unsigned char)card[i] < ' ')
            return false;
    return true;
}

/* A FITS file starts with such cards too, of which the first is SIMPLE. */
bool guppi_is_at_start(const char *start, int64_t bytes)
{
    for (const char *card = start; card < start + 2 * CARD_BYTES; card += CARD_BYTES)
        if (bytes < 2 * CARD_BYTES || !is_text(card) || card[KEY_BYTES] != '=' || *card < 'A' || *card > 'Z')
            return false;
    return memcmp(start, "SIMPLE ", 7) != 0;
}

/* A value may be in quotes, even if it is a number. After one that is not, '/' starts a comment. */
static void add_card(json_t *keys, const char *card)
{
    char text[CARD_BYTES + 1] = "";
    memcpy(text, card, CARD_BYTES);
    const char *value = text + KEY_BYTES + 1;
    value += strspn(value, " ");
    bool is_quoted = *value == '\'';
    if (card[KEY_BYTES] == '=')
        keys_add(keys, text, KEY_BYTES, value + is_quoted, strcspn(value + is_quoted, is_quoted ? "'" : "/"));
}

static int read_cards(const struct input *input, int64_t offset, json_t *keys, int64_t *bytes,
                      struct error *error)
{
    char cards[CARDS_AT_ONCE * CARD_BYTES];
    for (*bytes = 0; *bytes < MOST_CARDS * CARD_BYTES;) {
        int64_t got = io_read_all_at(input->fd, cards, sizeof cards, offset + *bytes);
        if (got < 0)
            return error_from_errno(error, "cannot read it");
        if (got < CARD_BYTES)
            return error_set(error, -ENODATA, "it is cut short within a header");
        for (const char *card = cards; card + CARD_BYTES <= cards + got; card += CARD_BYTES) {
            *bytes += CARD_BYTES;
            if (memcmp(card, "END     ", KEY_BYTES) == 0)
                return 0;
            if (!is_text(card))
                return error_set(error, -EINVAL, "its header is damaged, or has no END");
            add_card(keys, card);
        }
    }
    return error_set(error, -EINVAL, "its header has no END within %d cards", MOST_CARDS);
}

static int read_band(const json_t *keys, struct guppi_header *header, struct error *error)
{
    double step_s = 0;
    if (keys_number(keys, "TBIN", &step_s, error) < 0 ||
        keys_number(keys, "OBSFREQ", &header->middle_mhz, error) < 0 ||
        keys_number(keys, "OBSBW", &header->width_mhz, error) < 0)
        return -EINVAL;
    if (keys_have(keys, "TBIN") && step_s < 1e-15)
        return error_set(error, -EINVAL, "its header's TBIN must be above 0");
    header->rate_hz = step_s > 0 ? (double)(1 / strtold(keys_text(keys, "TBIN"), NULL)) : 0;
    return 0;
}

/* Samples are complex, unless a single channel is sampled at twice its width. NPOL counts the two parts of
 * each polarization in GUPPI's own files, but not in those of later recorders, which have other keys too. */
static void count_pols(const json_t *keys, int64_t npol, struct guppi_header *header)
{
    struct guppi_shape *shape = &header->shape;
    bool is_real = shape->channels == 1 && fabs(header->rate_hz / fabs(header->width_mhz * 1e6) - 2) < 0.01;
    bool is_later = keys_have(keys, "DIRECTIO") || keys_have(keys, "NANTS") || keys_have(keys, "PIPERBLK");
    header->pols_are_doubtful = !is_real && npol == 2 && !is_later;
    shape->parts = is_real ? 1 : 2;
    shape->pols = !is_real && (npol == 4 || header->pols_are_doubtful) ? npol / 2 : npol;
}

static int read_shape(const json_t *keys, struct guppi_header *header, struct error *error)
{
    struct guppi_shape *shape = &header->shape;
    int64_t npol = 0, bits = 8, packet_bytes = 0;
    shape->antennas = 1;
    if (keys_require(keys, (const char *const[]){"BLOCSIZE", "OBSNCHAN", "NPOL", NULL}, error) < 0 ||
        keys_whole(keys, "BLOCSIZE", 1, 1024 * GIB, &shape->block_bytes, error) < 0 ||
        keys_whole(keys, "OBSNCHAN", 1, TELESCOPE_MOST_CELLS, &shape->channels, error) < 0 ||
        keys_whole(keys, "NANTS", 1, TELESCOPE_MOST_CELLS, &shape->antennas, error) < 0 ||
        keys_whole(keys, "NPOL", 1, 4, &npol, error) < 0 ||
        keys_whole(keys, "NBITS", 1, 64, &bits, error) < 0 ||
        keys_whole(keys, "OVERLAP", 0, MOST_COUNT, &shape->overlap, error) < 0 ||
        keys_whole(keys, "PKTSIZE", 0, MOST_COUNT, &packet_bytes, error) < 0 ||
        keys_whole(keys, "PIPERBLK", 0, MOST_COUNT, &shape->packets, error) < 0)
        return -EINVAL;
    if (bits != 8)
        return error_set(error, -EINVAL, "its header's NBITS is %" PRId64 ", and only 8 can be read", bits);
    if (strcmp(keys_text(keys, "PKTFMT"), "VDIF") == 0)
        return error_set(error, -EINVAL,
                         "its header's PKTFMT is VDIF, whose samples cannot be read from GUPPI");
    shape->is_time_first = strcmp(keys_text(keys, "PKTFMT"), "SIMPLE") == 0;
    count_pols(keys, npol, header);
    if (shape->channels % shape->antennas)
        return error_set(error, -EINVAL, "its header's OBSNCHAN is no multiple of its NANTS");
    if (shape->block_bytes % guppi_item_bytes(shape))
        return error_set(error, -EINVAL,
                         "its header's BLOCSIZE does not hold whole samples of every channel");
    if (guppi_new_items(shape) <= 0)
        return error_set(error, -EINVAL, "its header's OVERLAP is as long as a block, or longer");
    int64_t new_bytes = guppi_new_items(shape) * guppi_item_bytes(shape);
    if (!shape->packets && packet_bytes && new_bytes % packet_bytes == 0)
        shape->packets = new_bytes / packet_bytes;
    return 0;
}

/* STT_* is the time of packet 0; or, of recorders that say PIPERBLK, that of PKTSTART. */
static int read_time(const json_t *keys, struct guppi_header *header, struct error *error)
{
    const struct guppi_shape *shape = &header->shape;
    int64_t day = 0, first_packet = 0;
    double seconds = 0, fraction = 0;
    if (keys_whole(keys, "PKTIDX", 0, MOST_COUNT, &header->packet, error) < 0 ||
        keys_whole(keys, "STT_IMJD", 0, MOST_COUNT, &day, error) < 0 ||
        keys_number(keys, "STT_SMJD", &seconds, error) < 0 ||
        keys_number(keys, "STT_OFFS", &fraction, error) < 0 ||
        (keys_have(keys, "PIPERBLK") &&
         keys_whole(keys, "PKTSTART", 0, MOST_COUNT, &first_packet, error) < 0))
        return -EINVAL;
    int64_t start_ns = utc_from_mjd(day, (long double)seconds + fraction);
    long double packets = header->packet - first_packet;
    if (packets == 0)
        header->utc_ns = start_ns;
    else if (shape->packets && header->rate_hz > 0)
        header->utc_ns =
            utc_after(start_ns, packets / shape->packets * guppi_new_items(shape) / header->rate_hz);
    return 0;
}

int guppi_header_read(const struct input *input, int64_t offset, struct guppi_header *header,
                      struct error *error)
{
    int64_t is_padded = 0;
    json_t *keys = json_object();
    *header = (struct guppi_header){0};
    int status = read_cards(input, offset, keys, &header->bytes, error);
    status = status ? status : keys_whole(keys, "DIRECTIO", 0, MOST_COUNT, &is_padded, error);
    status = status ? status : read_band(keys, header, error);
    status = status ? status : read_shape(keys, header, error);
    status = status ? status : read_time(keys, header, error);
    json_decref(keys);
    if (is_padded)
        header->bytes = round_up(header->bytes, DIRECT_IO_BYTES);
    return status;
}
