#include "client/cli/transfer/pump.h"

#include <inttypes.h>
#include <poll.h>

#include "base/clock.h"
#include "client/cli/common/interrupt.h"
#include "client/cli/common/say.h"
#include "client/cli/common/session.h"

#define CHUNK_BYTES (16 * MIB) /* read or written before looking the other way */

static int checked(int64_t code, struct error *error)
{
    if (code < 0)
        session_fail(code, error);
    return code < 0 ? (int)code : 0;
}

static int64_t chunk_items(int64_t item_bytes)
{
    return max64(1, CHUNK_BYTES / item_bytes);
}

/* Returns how many items from the next on are of one leg, or an error. Gaps are told of once a second at
 * most. */
static int64_t follow_legs(struct pump *pump, int port, struct error *error)
{
    struct legs *legs = &pump->legs[port];
    int64_t lost_before = legs->lost, index = gpudsp_stream_index(pump->stream, port);
    int64_t items = legs_reach(legs, pump->outputs[port].items, index, error);
    if (port == 0 && legs->lost > lost_before && clock_now_ns() - pump->warned_of_gap_ns > SECOND_NS) {
        say_warning("fell behind %s and lost %" PRId64 " items of output; going on at item %" PRId64,
                    pump->outputs->input->name, legs->lost - lost_before, index);
        pump->warned_of_gap_ns = clock_now_ns();
    }
    return items;
}

/* These return a pump_news, or an error. */

static int write_some(struct pump *pump, int port, struct error *error)
{
    struct output *output = &pump->outputs[port];
    const void *data;
    int64_t items = min64(gpudsp_stream_peek_at(pump->stream, port, &data),
                          chunk_items((int64_t)output->port->item_bytes));
    if (items == 0)
        return PUMP_IDLE;
    if (items > 0 && pump->legs && (items = min64(items, follow_legs(pump, port, error))) < 0)
        return error->code;
    if (checked(items, error) < 0 || output_write(output, data, items, error) < 0 ||
        checked(gpudsp_stream_release_at(pump->stream, port, items), error) < 0)
        return error->code;
    return PUMP_MOVED;
}

static int take_pooled(struct pump *pump, int index, struct error *error)
{
    const void *data;
    int port = pump->output_count + index;
    int64_t rows = gpudsp_stream_peek_at(pump->stream, port, &data);
    if (rows <= 0)
        return rows < 0 ? checked(rows, error) : PUMP_IDLE;
    pooling_take(&pump->pooling.ports[index], data, rows);
    return checked(gpudsp_stream_release_at(pump->stream, port, rows), error) < 0 ? error->code : PUMP_MOVED;
}

/* Part of an item stays where it is in the ring, and the next read completes it. */
static int commit(struct pump *pump, int port, struct error *error)
{
    struct feed *feed = &pump->feeds[port];
    int64_t items = feed->held_bytes / feed->input->item_bytes;
    feed->held_bytes %= feed->input->item_bytes;
    return checked(gpudsp_stream_commit_at(pump->stream, port, items), error) < 0 ? error->code : PUMP_MOVED;
}

static int end_input(struct pump *pump, int port, struct error *error)
{
    pump->feeds[port].has_ended = true;
    if (commit(pump, port, error) < 0 || checked(gpudsp_stream_finish_at(pump->stream, port), error) < 0)
        return error->code;
    return PUMP_MOVED;
}

static bool holds_an_item(const struct feed *feed)
{
    return !feed->has_ended && feed->held_bytes >= feed->input->item_bytes;
}

static bool can_read(const struct input *input)
{
    struct pollfd pipe = {.fd = input->fd, .events = POLLIN};
    return !input->is_pipe || input->position == input->end || poll(&pipe, 1, 0) > 0;
}

static int read_some(struct pump *pump, int port, struct error *error)
{
    struct feed *feed = &pump->feeds[port];
    void *data;
    int64_t item_bytes = feed->input->item_bytes;
    int64_t room = min64(gpudsp_stream_reserve_at(pump->stream, port, &data), chunk_items(item_bytes));
    if (checked(room, error) < 0)
        return error->code;
    feed->has_room = room > 0;
    if (interrupt_signal() && input_is_live(feed->input) && !feed->has_ended && !input_stop(feed->input))
        return end_input(pump, port, error);
    if (holds_an_item(feed) && clock_now_ns() >= feed->held_since_ns + pump->hold_ns)
        return commit(pump, port, error);
    if (!feed->has_room || !can_read(feed->input))
        return PUMP_IDLE;

    int64_t bytes =
        input_read(feed->input, (char *)data + feed->held_bytes, room * item_bytes - feed->held_bytes, error);
    if (bytes == INPUT_NOT_YET && feed->input->is_pipe)
        return PUMP_MOVED;
    if (bytes <= 0)
        return bytes < 0 ? (int)bytes : end_input(pump, port, error);
    if (!holds_an_item(feed))
        feed->held_since_ns = clock_now_ns();
    feed->held_bytes += bytes;
    return !feed->input->is_pipe || feed->held_bytes == room * item_bytes ? commit(pump, port, error)
                                                                          : PUMP_MOVED;
}

bool pump_is_live(const struct pump *pump)
{
    for (int i = 0; i < pump->feed_count; i++)
        if (input_is_live(pump->feeds[i].input))
            return true;
    return pump->is_listener;
}

void pump_drain(struct pump *pump)
{
    struct error ignored;
    for (int i = 0; pump->stream && i < pump->output_count; i++) {
        const struct output *output = &pump->outputs[i];
        /* A stream that has failed says so with each release, which takes effect all the same. */
        for (int64_t before = -1; !output->has_failed && output->items > before;) {
            before = output->items;
            write_some(pump, i, &ignored);
        }
    }
}

int pump_step(struct pump *pump, struct error *error)
{
    int events = gpudsp_stream_wait(pump->stream, 0, 0), news = PUMP_IDLE;
    if (events > 0 && events & GPUDSP_ENDED && pump->is_listener && follow_legs(pump, 0, error) < 0)
        return error->code;
    if (checked(events, error) < 0 || events & GPUDSP_ENDED)
        return events < 0 ? events : PUMP_ENDED;
    if (interrupt_signal() && !pump_is_live(pump))
        return error_set(error, -EINTR, "interrupted");
    if (interrupt_signal() && pump->is_listener && !pump->has_stopped_listening) {
        pump->has_stopped_listening = true;
        if (checked(gpudsp_stream_finish(pump->stream), error) < 0)
            return error->code;
    }
    if (pump->control && control_step(pump->control, &pump->controlled, error) < 0)
        return error->code;
    const struct {
        int (*move)(struct pump *pump, int index, struct error *error);
        int count;
    } sides[] = {
        {write_some, pump->output_count}, {take_pooled, pump->pooling.count}, {read_some, pump->feed_count}};
    for (size_t side = 0; side < ARRAY_LENGTH(sides); side++) {
        for (int i = 0; i < sides[side].count; i++) {
            int status = sides[side].move(pump, i, error);
            if (status < 0)
                return status;
            if (status == PUMP_MOVED)
                news = PUMP_MOVED;
        }
    }
    return news;
}

void pump_sleep(gpudsp_client *client, struct pump *const *pumps, int count)
{
    struct pollfd watched[1 + MOST_PUMPS * (GPUDSP_MOST_PORTS + 1)] = {
        {.fd = gpudsp_fd(client), .events = POLLIN}};
    nfds_t watched_count = 1;
    int64_t ns = SECOND_NS / 4; /* never for long, since a signal may come just before the sleep */
    for (int i = 0; i < count; i++) {
        const struct pump *pump = pumps[i];
        if (pump->news_fd > 0)
            watched[watched_count++] = (struct pollfd){.fd = pump->news_fd, .events = POLLIN};
        for (const struct feed *feed = pump->feeds; feed < pump->feeds + pump->feed_count; feed++) {
            if (feed->has_room)
                watched[watched_count++] = (struct pollfd){.fd = feed->input->fd, .events = POLLIN};
            if (holds_an_item(feed))
                ns = clamp64(feed->held_since_ns + pump->hold_ns - clock_now_ns(), 0, ns);
        }
    }
    ppoll(watched, watched_count, &(struct timespec){.tv_nsec = ns}, NULL);
}
