#include "client/cli/net/difi_header.h"

#include <endian.h>
#include <stdio.h>
#include <string.h>

#include "client/cli/common/utc.h"

#define PROLOGUE_BYTES 28
#define CONTEXT_BYTES 108
#define CONTEXT_FIELDS 0x7bb98000 /* those that DIFI prescribes, which fixes their places */
#define VERSION_CLASS 4
#define HERTZ 0x1p20 /* frequencies have 20 bits of fraction */
#define SECOND_PS 1000000000000

#define GPS_EPOCH_S (315964800 - 18) /* 1980-01-06, less the leap seconds from then until 2017 */
#define YEAR_2000_S 946684800

enum {
    TYPE_DATA = 1,
    TYPE_CONTEXT = 4,
    LAST_TYPE = 7
};
enum {
    SECONDS_NONE = 0,
    SECONDS_GPS = 2
};
enum {
    FRACTION_SAMPLES = 1,
    FRACTION_PICOSECONDS = 2
};
enum {
    PARTS_REAL = 0,
    PARTS_CARTESIAN = 1
};

/* Where the fields are, in bytes. */
enum {
    STREAM_AT = 4,
    PADDING_AT = 8,
    CLASS_AT = 12,
    SECOND_AT = 16,
    FRACTION_AT = 20,
    FIELDS_AT = 28,
    CENTER_AT = 52,
    RATE_AT = 76,
    FORMAT_AT = 100,
};

static uint32_t word_at(const struct datagram *datagram, int offset)
{
    uint32_t word;
    memcpy(&word, datagram->data + offset, sizeof word);
    return be32toh(word);
}

static int64_t long_at(const struct datagram *datagram, int offset)
{
    return (int64_t)((uint64_t)word_at(datagram, offset) << 32 | word_at(datagram, offset + 4));
}

static int field(uint32_t word, int lowest_bit, int bits)
{
    return (int)(word >> lowest_bit & ((1U << bits) - 1));
}

/* These return a flaw, or NULL. */

static const char *parse_data(const struct datagram *datagram, struct difi_header *header)
{
    uint32_t first = word_at(datagram, 0);
    int seconds_kind = field(first, 22, 2), fraction_kind = field(first, 20, 2);
    int trailer_bytes = 4 * field(first, 26, 1), padding_bits = field(word_at(datagram, PADDING_AT), 27, 5);
    header->stamp = (struct difi_stamp){.second = word_at(datagram, SECOND_AT),
                                        .fraction = long_at(datagram, FRACTION_AT),
                                        .counts_samples = fraction_kind == FRACTION_SAMPLES,
                                        .is_gps = seconds_kind == SECONDS_GPS};
    header->samples = datagram->data + PROLOGUE_BYTES;
    header->sample_bits = 8 * (datagram->bytes - PROLOGUE_BYTES - trailer_bytes) - padding_bits;
    if (!field(first, 27, 1) || seconds_kind == SECONDS_NONE ||
        (fraction_kind != FRACTION_SAMPLES && fraction_kind != FRACTION_PICOSECONDS))
        return "it lacks DIFI's class or time stamp";
    if (header->stamp.fraction < 0 || header->stamp.fraction > SECOND_PS)
        return "its time stamp has a fraction of over a second";
    return header->sample_bits > 0 ? NULL : "it has no samples";
}

static const char *parse_context(const struct datagram *datagram, struct difi_context *context)
{
    if (datagram->bytes != CONTEXT_BYTES || (word_at(datagram, FIELDS_AT) & INT32_MAX) != CONTEXT_FIELDS)
        return "it is a context with other fields than DIFI's";
    uint32_t format = word_at(datagram, FORMAT_AT);
    int parts = field(format, 29, 2), bits = 1 + field(format, 0, 6);
    bool is_signed = field(format, 24, 5) == 0, has_no_gaps = field(format, 31, 1) || 32 % bits == 0;
    if (is_signed && has_no_gaps && (parts == PARTS_REAL || parts == PARTS_CARTESIAN))
        snprintf(context->format, sizeof context->format, "%ci%d%s", parts == PARTS_REAL ? 'r' : 'c', bits,
                 bits == 8 ? "" : "_be");
    else
        snprintf(context->format, sizeof context->format, "0x%08x", format);
    context->rate_hz = (double)long_at(datagram, RATE_AT) / HERTZ;
    context->center_hz = (double)long_at(datagram, CENTER_AT) / HERTZ;
    return context->rate_hz >= 1 ? NULL : "it is a context with no sample rate";
}

struct difi_header difi_parse(const struct datagram *datagram)
{
    uint32_t first = datagram->bytes >= PROLOGUE_BYTES ? word_at(datagram, 0) : 0;
    int type = field(first, 28, 4);
    if (!first || 4 * field(first, 0, 16) != datagram->bytes || type > LAST_TYPE)
        return (struct difi_header){DIFI_MALFORMED, "it has no DIFI header that gives its size"};
    struct difi_header header = {DIFI_OTHER, .stream = word_at(datagram, STREAM_AT),
                                 .count = field(first, 16, 4)};
    if (type == TYPE_DATA) {
        header.type = DIFI_DATA;
        header.flaw = parse_data(datagram, &header);
    } else if (type == TYPE_CONTEXT && field(word_at(datagram, CLASS_AT), 0, 16) != VERSION_CLASS) {
        header.type = DIFI_CONTEXT;
        header.flaw = parse_context(datagram, &header.context);
    }
    if (header.flaw)
        header.type = DIFI_MALFORMED;
    return header;
}

static long double fraction_s(struct difi_stamp stamp, double rate_hz)
{
    return (long double)stamp.fraction / (stamp.counts_samples ? rate_hz : SECOND_PS);
}

long double difi_seconds_between(struct difi_stamp from, struct difi_stamp to, double rate_hz)
{
    return (long double)(to.second - from.second) + (fraction_s(to, rate_hz) - fraction_s(from, rate_hz));
}

int64_t difi_utc_ns(struct difi_stamp stamp, long double seconds, double rate_hz)
{
    int64_t second = stamp.second + (stamp.is_gps ? GPS_EPOCH_S : 0);
    return second < YEAR_2000_S ? 0 : utc_after(second * SECOND_NS, fraction_s(stamp, rate_hz) + seconds);
}
