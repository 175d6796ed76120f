#include "client/cli/net/net_in.h"

#include <fcntl.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "client/cli/common/interrupt.h"
#include "client/cli/common/say.h"
#include "client/cli/net/losses.h"
#include "client/cli/net/survey.h"

#define DEFAULT_WINDOW_NS (100 * MILLISECOND_NS)
#define DEFAULT_BACKLOG_BYTES (512 * MIB)
#define MOST_STEPS 4096 /* in one read, so that a flood of useless packets cannot keep it from returning */

struct net {
    struct receiver receiver;
    bool has_receiver;
    struct assembler assembler;
    struct bulletin bulletin;
    bool has_checked_kind;
};

/* ---- Reading ---- */

enum progress {
    HAS_BYTES,
    HAS_MOVED,
    MUST_WAIT,
    HAS_ENDED,
};

/* Headers that are taken for samples would spoil the result. */
static void check_kind(struct net *net, const struct input *input, const struct datagram *first)
{
    struct backlog_cursor ahead = net->receiver.cursor;
    struct datagram second;
    if (!backlog_peek(&ahead, &second))
        return;
    const struct packet_kind *kind = parser_recognize(first, &second);
    if (kind && kind != net->assembler.parser.kind)
        say_warning("%s: its packets look like those of --packets %s, but are read as %s", input->name,
                    kind->name, net->assembler.parser.kind->name);
    net->has_checked_kind = true;
}

/* Holes are timed by when packets came, and not by when they are read. */
static enum progress step(struct net *net, const struct input *input)
{
    struct receiver *receiver = &net->receiver;
    struct assembler *assembler = &net->assembler;
    struct datagram datagram;
    if (assembler->stretch.bytes)
        return HAS_BYTES;
    if (assembler->placer.is_ending)
        return assembler_has_bytes(assembler, 0) ? HAS_BYTES : HAS_ENDED;
    bool has_ended = receiver->has_ended, has_failed = assembler->parser.failure.code != 0;
    bool has_datagram = !has_failed && backlog_peek(&receiver->cursor, &datagram);
    if (assembler_has_bytes(assembler, has_datagram ? datagram.arrival_ns : clock_now_ns()))
        return HAS_BYTES;
    backlog_free_before(&receiver->backlog, &receiver->cursor);
    if (has_datagram) {
        backlog_pass(&receiver->cursor);
        if (!net->has_checked_kind)
            check_kind(net, input, &datagram);
        assembler_add(assembler, &datagram);
        return HAS_MOVED;
    }
    if (!has_ended && !has_failed)
        return MUST_WAIT;
    assembler_count_overflows(assembler, receiver->last_overflows);
    placer_end(&assembler->placer);
    return HAS_MOVED;
}

static int end_or_fail(const struct net *net, struct error *error)
{
    if (net->assembler.parser.failure.code) {
        *error = net->assembler.parser.failure;
        return error->code;
    }
    return net->receiver.failure ? error_set(error, -EIO, "%s", strerror(net->receiver.failure)) : 0;
}

static int64_t read_packets(struct input *input, char *to, int64_t bytes, int64_t offset, struct error *error)
{
    struct net *net = input->state;
    struct assembler *assembler = &net->assembler;
    enum progress progress = HAS_MOVED;
    int64_t done = 0;
    for (int i = 0; i < MOST_STEPS && done < bytes && progress != MUST_WAIT && progress != HAS_ENDED; i++) {
        progress = step(net, input);
        if (progress == HAS_BYTES && assembler->offset < offset)
            assembler_read(assembler, NULL, offset - assembler->offset);
        else if (progress == HAS_BYTES)
            done += assembler_read(assembler, to + done, bytes - done);
    }
    if (progress == HAS_ENDED && done == 0)
        return end_or_fail(net, error);
    losses_watch(&net->bulletin, assembler, input, clock_now_ns());
    if (progress == MUST_WAIT)
        receiver_await(&net->receiver, net->receiver.cursor,
                       min64(placer_deadline_ns(&assembler->placer), net->bulletin.due_ns));
    return done ? done : INPUT_NOT_YET;
}

/* ---- The rest of the contents ---- */

static void take_port(struct input *input, const struct gpudsp_port *port)
{
    struct net *net = input->state;
    net->assembler.parser.item_bytes = (int64_t)port->item_bytes;
    zeros_init(&net->assembler.zeros, name_format(port->format), input->levels, input->level_count);
}

static void stop(struct input *input)
{
    struct net *net = input->state;
    receiver_stop(&net->receiver);
}

static int64_t lost_bytes(const struct input *input)
{
    const struct net *net = input->state;
    return net->assembler.lost_bytes;
}

static void warn(const struct input *input)
{
    const struct net *net = input->state;
    losses_warn(&net->bulletin, &net->assembler, input);
}

static void put_counts(const struct input *input, FILE *text)
{
    const struct net *net = input->state;
    losses_put_counts(&net->assembler.counts, text);
}

static void close_net(struct input *input)
{
    struct net *net = input->state;
    if (net->has_receiver)
        receiver_close(&net->receiver);
    assembler_release(&net->assembler);
    free(net);
}

/* ---- Opening ---- */

static int take_options(struct net *net, const struct port_options *options, struct error *error)
{
    struct parser *parser = &net->assembler.parser;
    int64_t window_ns = options->reorder_ns ? options->reorder_ns : DEFAULT_WINDOW_NS;
    if (parser_init(parser, options->packets ? options->packets : plain_packets.name, window_ns,
                    &net->assembler.counts, error) < 0) {
        error_prefix(error, "--packets: ");
        return error->code;
    }
    if (options->skip.is_given)
        return error_set(error, -EINVAL,
                         "--skip is for files and pipes; --packets says what header a packet has");
    if (options->backlog_bytes && options->backlog_bytes < BACKLOG_LEAST_BYTES)
        return error_set(error, -EINVAL, "--backlog must be at least 8MiB");
    if (options->format && format_parse(options->format, &(struct format){0}, error) < 0)
        return error->code;
    parser->asked_format = options->format;
    parser->asked_rate_hz = options->rate_hz;
    parser->center_hz = isnan(options->center_hz) ? 0 : options->center_hz;
    return 0;
}

/* The first packet to come need not be the first in time, so this is the placer's to say. */
static void find_first_time(struct net *net, struct input *input)
{
    const struct placer *placer = &net->assembler.placer;
    const struct parser *parser = &net->assembler.parser;
    for (enum progress progress = HAS_MOVED; !placer->has_begun && progress != HAS_ENDED;) {
        progress = step(net, input);
        if (interrupt_signal())
            receiver_stop(&net->receiver);
        if (progress == MUST_WAIT)
            survey_sleep(&net->receiver, net->receiver.cursor, placer_deadline_ns(placer));
    }
    if (placer->has_begun)
        input->utc_ns = parser->kind->utc_ns(parser, placer->first_position);
}

int net_open(struct input *input, const char *address, const struct port_options *options,
             bool insists_on_rate, struct error *error)
{
    static const struct contents packets = {.read = read_packets,
                                            .close = close_net,
                                            .warn = warn,
                                            .take_port = take_port,
                                            .stop = stop,
                                            .lost_bytes = lost_bytes,
                                            .put_counts = put_counts};
    struct net *net = input->state = calloc(1, sizeof *net);
    if (!net)
        return error_out_of_memory(error);
    input->contents = &packets;
    input->is_pipe = true;
    input->is_skipped = true; /* so its first bytes are not searched for a file's header */
    if (take_options(net, options, error) < 0)
        return error->code;

    struct parser *parser = &net->assembler.parser;
    parser->insists_on_rate = insists_on_rate;
    interrupt_catch();
    net->has_receiver = true;
    if (receiver_open(&net->receiver, address,
                      options->backlog_bytes ? options->backlog_bytes : DEFAULT_BACKLOG_BYTES, error) < 0)
        return error->code;
    input->fd = fcntl(net->receiver.news_fd, F_DUPFD_CLOEXEC, 0);
    if (input->fd < 0)
        return error_from_errno(error, "cannot open it");
    if (parser->kind->survey && survey_run(&net->receiver, parser, input, error) < 0)
        return error->code;
    assembler_start(&net->assembler);
    if (parser->kind->utc_ns)
        find_first_time(net, input);
    losses_start(&net->bulletin, &net->assembler, clock_now_ns());
    /* The first read comes at once, and finds out what to wait for. */
    receiver_await(&net->receiver, net->receiver.cursor, clock_now_ns());
    return 0;
}
