/* DIFI. Data packets are placed by their time, in units of a pack. Context packets give the format, rate and
 * centre. */
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "client/cli/common/say.h"
#include "client/cli/net/difi_header.h"
#include "client/cli/net/parser.h"

#define SURVEYED_STREAMS 16
#define SURVEYED_PACKETS 16
#define LEAST_JUDGED_STEPS 4
#define CONTEXT_WAIT_NS SECOND_NS /* before the options serve */
#define MOST_COUNTS_BACK 4        /* a count that is further back is taken to have wrapped */

struct surveyed {
    uint32_t id;
    bool is_used, has_context;
    struct difi_context context;
    struct difi_header packets[SURVEYED_PACKETS]; /* its first data */
    int packet_count;
    int64_t first_ns;
};

struct difi {
    struct surveyed streams[SURVEYED_STREAMS];
    struct surveyed *chosen; /* the first to have two data packets */

    struct difi_context told; /* by a context, or else by the options */
    bool is_told_by_options, has_parsed_data;
    struct difi_stamp origin; /* of position 0 */
    int64_t sample_bits, pack_samples;
    bool goes_by_count;
    int64_t newest_count; /* if it does. This one does not wrap */
};

/* ---- The survey ---- */

static struct surveyed *find_stream(struct difi *difi, uint32_t id)
{
    struct surveyed *spare = NULL;
    for (struct surveyed *stream = difi->streams; stream < difi->streams + SURVEYED_STREAMS; stream++) {
        if (stream->is_used && stream->id == id)
            return stream;
        if (!spare || stream->is_used + stream->has_context < spare->is_used + spare->has_context)
            spare = stream;
    }
    *spare = (struct surveyed){.id = id, .is_used = true};
    return spare;
}

static void survey(struct parser *parser, const struct datagram *datagram)
{
    struct difi *difi = parser->state;
    struct difi_header header = difi_parse(datagram);
    int64_t wanted = difi->chosen ? difi->chosen->id : parser->asked_stream;
    if ((header.type != DIFI_DATA && header.type != DIFI_CONTEXT) || (wanted >= 0 && header.stream != wanted))
        return;
    struct surveyed *stream = find_stream(difi, header.stream);
    if (header.type == DIFI_CONTEXT && (!stream->has_context || stream->packet_count == 0)) {
        stream->context = header.context;
        stream->has_context = true;
    }
    if (header.type == DIFI_DATA && stream->packet_count < SURVEYED_PACKETS) {
        if (stream->packet_count == 0)
            stream->first_ns = datagram->arrival_ns;
        stream->packets[stream->packet_count++] = header;
    }
    if (stream->packet_count > 1)
        difi->chosen = stream;
    parser->is_heard = difi->chosen != NULL;
}

/* ---- Describing ---- */

static int64_t bits_of(const char *format)
{
    return format_bits(name_format(format)) * format_parts(name_format(format));
}

/* Whether most packets that follow one another are as far apart in time as their samples last. */
static bool stamps_fit(const struct surveyed *stream, const struct difi_context *told)
{
    int steps = 0, fitting = 0;
    for (int i = 1; i < stream->packet_count; i++) {
        const struct difi_header *before = &stream->packets[i - 1], *after = &stream->packets[i];
        if ((before->count + 1) % DIFI_COUNTS != after->count)
            continue;
        long double samples = (long double)before->sample_bits / bits_of(told->format);
        long double stepped =
            difi_seconds_between(before->stamp, after->stamp, told->rate_hz) * told->rate_hz;
        steps++;
        fitting += fabsl(stepped - samples) <= samples / 4;
    }
    return steps < LEAST_JUDGED_STEPS || 4 * fitting >= 3 * steps;
}

/* The best that there is, when no more can be waited for. */
static struct surveyed *likeliest_stream(struct difi *difi)
{
    struct surveyed *best = difi->streams;
    for (struct surveyed *stream = difi->streams; stream < difi->streams + SURVEYED_STREAMS; stream++)
        if (2 * stream->packet_count + stream->has_context > 2 * best->packet_count + best->has_context)
            best = stream;
    return best;
}

static bool take_options(struct parser *parser, const struct surveyed *stream)
{
    struct difi *difi = parser->state;
    if (!parser->asked_format || parser->asked_rate_hz == 0)
        return false;
    snprintf(difi->told.format, sizeof difi->told.format, "%s", parser->asked_format);
    difi->told.rate_hz = parser->asked_rate_hz;
    difi->is_told_by_options = stamps_fit(stream, &difi->told);
    if (!difi->is_told_by_options)
        parser->lack = "no context packet has come, and the time stamps do not fit that --format and --rate";
    return difi->is_told_by_options;
}

static int take_context(struct parser *parser, const struct surveyed *stream, struct input *input,
                        struct error *error)
{
    struct difi *difi = parser->state;
    difi->told = stream->context;
    if (!bits_of(difi->told.format))
        return error_set(
            error, -EINVAL,
            "its context gives the format %s; only signed integers of 4, 8, 10, 12, 14 or 16 bits, "
            "with no gaps, can be read",
            difi->told.format);
    snprintf(input->format, sizeof input->format, "%s", difi->told.format);
    input->rate_hz = difi->told.rate_hz;
    input->center_hz = difi->told.center_hz;
    parser->center_hz = input->center_hz != 0 ? input->center_hz : parser->center_hz;
    input->header_beats_options = true;
    difi->goes_by_count = !stamps_fit(stream, &difi->told);
    if (difi->goes_by_count)
        say_warning(
            "%s: its time stamps do not follow its samples, so packets are placed by their 4-bit count, "
            "and a loss of over %d in a row is miscounted",
            input->name, DIFI_COUNTS - MOST_COUNTS_BACK - 2);
    return 0;
}

static int describe(struct parser *parser, struct input *input, int64_t now_ns, bool is_urgent,
                    struct error *error)
{
    struct difi *difi = parser->state;
    struct surveyed *stream = difi->chosen || !is_urgent ? difi->chosen : likeliest_stream(difi);
    if (!stream)
        return 0;
    if (stream->packet_count && !stream->has_context)
        parser->lack = "no context packet has come; --format and --rate would serve until one does";
    bool has_waited = is_urgent || now_ns >= stream->first_ns + CONTEXT_WAIT_NS;
    if (!has_waited && (!stream->has_context || stream->packet_count < SURVEYED_PACKETS))
        return 0;
    if (!stream->has_context && !take_options(parser, stream))
        return 0;
    if (stream->has_context && take_context(parser, stream, input, error) < 0)
        return error->code;
    difi->chosen = stream;
    difi->origin = stream->packets->stamp;
    difi->newest_count = stream->packets->count;
    difi->sample_bits = bits_of(difi->told.format);
    difi->pack_samples = format_pack_items(name_format(difi->told.format), 1);
    if (!difi->goes_by_count)
        parser->rules.units_per_second = difi->told.rate_hz / (double)difi->pack_samples;
    input->channels = 1;
    input->has_one_channel = true;
    return 1;
}

static long double position_of(const struct parser *parser, struct difi_stamp stamp)
{
    const struct difi *difi = parser->state;
    return difi_seconds_between(difi->origin, stamp, difi->told.rate_hz) * parser->rules.units_per_second;
}

/* A position is rounded, so the stamp of the packet that is there is better, if it was surveyed. */
static int64_t utc_ns(const struct parser *parser, int64_t position)
{
    const struct difi *difi = parser->state;
    if (difi->goes_by_count)
        return difi_utc_ns(difi->origin, 0, difi->told.rate_hz);
    for (int i = 0; i < difi->chosen->packet_count; i++)
        if (fabsl(position_of(parser, difi->chosen->packets[i].stamp) - position) <= 0.5)
            return difi_utc_ns(difi->chosen->packets[i].stamp, 0, difi->told.rate_hz);
    return difi_utc_ns(difi->origin, (long double)position / parser->rules.units_per_second,
                       difi->told.rate_hz);
}

/* ---- Parsing ---- */

/* The plan is made, so samples of another format or rate cannot be read. */
static void check_context(struct parser *parser, const struct difi_context *context)
{
    struct difi *difi = parser->state;
    const struct difi_context *told = &difi->told;
    /* The survey has taken the last of those that came before the data. */
    if (!difi->has_parsed_data)
        return;
    if (context->center_hz != 0 && !input_same_hertz(context->center_hz, parser->center_hz)) {
        parser->center_hz = context->center_hz;
        parser->retunings++;
    }
    if (name_same_format(context->format, told->format) && input_same_hertz(context->rate_hz, told->rate_hz))
        difi->is_told_by_options = false;
    else if (difi->is_told_by_options)
        error_format(
            &parser->failure, -EPROTO,
            "its context says %s at %.12g Hz, so the options' %s at %.12g Hz were wrong; leave them out",
            context->format, context->rate_hz, told->format, told->rate_hz);
    else
        error_format(&parser->failure, -EPROTO,
                     "its context has changed from %s at %.12g Hz to %s at %.12g Hz", told->format,
                     told->rate_hz, context->format, context->rate_hz);
}

static int64_t unwrap_count(struct difi *difi, int count)
{
    int64_t oldest = difi->newest_count - MOST_COUNTS_BACK;
    int64_t unwrapped = oldest + modulo(count - oldest, DIFI_COUNTS);
    difi->newest_count = max64(difi->newest_count, unwrapped);
    return unwrapped;
}

static bool parse_data(struct parser *parser, const struct difi_header *header, struct packet *packet)
{
    struct difi *difi = parser->state;
    int64_t samples = header->sample_bits / difi->sample_bits;
    difi->has_parsed_data = true;
    if (samples == 0 || samples % difi->pack_samples)
        return parser_refuse(parser, "its samples do not fill whole bytes");
    *packet = (struct packet){header->samples, samples * difi->sample_bits / 8, .length = 1};
    if (difi->goes_by_count) {
        packet->position = unwrap_count(difi, header->count);
        return true;
    }
    long double position = position_of(parser, header->stamp);
    if (!(fabsl(position) <= MOST_POSITION))
        return parser_refuse(parser, "its time is absurd");
    packet->position = llroundl(position);
    packet->length = samples / difi->pack_samples;
    return true;
}

static bool parse(struct parser *parser, const struct datagram *datagram, struct packet *packet)
{
    const struct difi *difi = parser->state;
    struct difi_header header = difi_parse(datagram);
    if (header.type == DIFI_MALFORMED)
        return parser_refuse(parser, header.flaw);
    if (header.type == DIFI_OTHER)
        return false;
    if (!difi->chosen->is_used || header.stream != difi->chosen->id)
        return parser_pass_over_foreign(parser);
    if (header.type == DIFI_DATA)
        return parse_data(parser, &header, packet);
    check_context(parser, &header.context);
    return false;
}

static bool recognizes(const struct datagram *first, const struct datagram *second)
{
    return difi_parse(first).type != DIFI_MALFORMED && difi_parse(second).type != DIFI_MALFORMED;
}

const struct packet_kind difi_packets = {.name = "difi",
                                         .state_bytes = sizeof(struct difi),
                                         .has_stream_number = true,
                                         .parse = parse,
                                         .recognizes = recognizes,
                                         .survey = survey,
                                         .describe = describe,
                                         .utc_ns = utc_ns};
