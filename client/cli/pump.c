#include "client/cli/pump.h"

#include <poll.h>
#include <signal.h>

#include "base/clock.h"
#include "client/cli/session.h"

#define CHUNK_BYTES (16 * MIB) /* read or written before looking the other way */

static volatile sig_atomic_t interrupted;

static void on_signal(int number)
{
    interrupted = number;
}

void pump_catch_signals(void)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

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

static int write_some(struct pump *pump, struct error *error)
{
    const void *data;
    int64_t items =
        min64(gpudsp_stream_peek(pump->stream, &data), chunk_items((int64_t)pump->output_item_bytes));
    if (checked(items, error) < 0 ||
        output_write(pump->output, data, (size_t)items * pump->output_item_bytes, error) < 0)
        return error->code;
    return checked(gpudsp_stream_release(pump->stream, items), error);
}

/* Part of an item stays where it is in the ring, and the next read completes it. */
static int commit(struct pump *pump, struct error *error)
{
    int64_t items = pump->held_bytes / pump->input->item_bytes;
    pump->held_bytes %= pump->input->item_bytes;
    return checked(gpudsp_stream_commit(pump->stream, items), error);
}

static int end_input(struct pump *pump, struct error *error)
{
    pump->input_ended = true;
    return commit(pump, error) < 0 ? error->code : checked(gpudsp_stream_finish(pump->stream), error);
}

static bool holds_an_item(const struct pump *pump)
{
    return !pump->input_ended && pump->held_bytes >= pump->input->item_bytes;
}

static int read_some(struct pump *pump, struct error *error)
{
    void *data;
    int64_t item_bytes = pump->input->item_bytes;
    int64_t room = min64(gpudsp_stream_reserve(pump->stream, &data), chunk_items(item_bytes));
    if (checked(room, error) < 0)
        return error->code;
    int64_t bytes =
        input_read(pump->input, (char *)data + pump->held_bytes, room * item_bytes - pump->held_bytes, error);
    if (bytes <= 0)
        return bytes < 0 ? (int)bytes : end_input(pump, error);
    if (!holds_an_item(pump))
        pump->held_since_ns = clock_now_ns();
    pump->held_bytes += bytes;
    return !pump->input->is_pipe || pump->held_bytes == room * item_bytes ? commit(pump, error) : 0;
}

/* Sleeps until the daemon has news, held samples are due, or a wanted pipe has bytes. Returns the last. */
static bool await(struct pump *pump, bool wants_pipe, bool may_sleep)
{
    struct pollfd watched[] = {{.fd = wants_pipe ? pump->input->fd : -1, .events = POLLIN},
                               {.fd = gpudsp_fd(pump->client), .events = POLLIN}};
    /* Never for long, since a signal may come just before the sleep. */
    int64_t ns = may_sleep ? SECOND_NS / 4 : 0;
    if (holds_an_item(pump))
        ns = clamp64(pump->held_since_ns + pump->hold_ns - clock_now_ns(), 0, ns);
    return ppoll(watched, ARRAY_LENGTH(watched), &(struct timespec){.tv_nsec = ns}, NULL) > 0 &&
           watched[0].revents;
}

static int step(struct pump *pump, int events, struct error *error)
{
    bool has_output = events & GPUDSP_READABLE, has_room = events & GPUDSP_WRITABLE;
    if (interrupted && pump->input->length >= 0)
        return error_set(error, -EINTR, "interrupted");
    if (interrupted && !pump->input_ended)
        return end_input(pump, error);
    if (has_output && write_some(pump, error) < 0)
        return error->code;
    if (holds_an_item(pump) && clock_now_ns() >= pump->held_since_ns + pump->hold_ns)
        return commit(pump, error);
    bool can_read = (has_room && !pump->input->is_pipe) || await(pump, has_room, !has_output);
    return can_read ? read_some(pump, error) : 0;
}

int pump_run(struct pump *pump, struct error *error)
{
    if (checked(gpudsp_fd(pump->client), error) < 0)
        return error->code;
    for (;;) {
        int events = gpudsp_stream_wait(pump->stream, GPUDSP_READABLE | GPUDSP_WRITABLE, 0);
        if (checked(events, error) < 0)
            return events;
        if (events & GPUDSP_ENDED)
            return 0;
        if (step(pump, events, error) < 0)
            return error->code;
    }
}
