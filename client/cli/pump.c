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
    /* Unless nohup has seen to it. */
    if (signal(SIGHUP, SIG_IGN) != SIG_IGN)
        sigaction(SIGHUP, &action, NULL);
}

int pump_interruption(void)
{
    return interrupted;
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
    int64_t items = min64(gpudsp_stream_peek(pump->stream, &data),
                          chunk_items((int64_t)pump->output->info->output_item_bytes));
    if (checked(items, error) < 0 || output_write(pump->output, data, items, error) < 0)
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

static bool can_read(const struct pump *pump)
{
    struct pollfd pipe = {.fd = pump->input->fd, .events = POLLIN};
    return pump->has_room && (!pump->input->is_pipe || poll(&pipe, 1, 0) > 0);
}

static int moved(int status)
{
    return status < 0 ? status : PUMP_MOVED;
}

int pump_step(struct pump *pump, struct error *error)
{
    int events = gpudsp_stream_wait(pump->stream, GPUDSP_READABLE | GPUDSP_WRITABLE, 0);
    if (checked(events, error) < 0 || events & GPUDSP_ENDED)
        return events < 0 ? events : PUMP_ENDED;
    pump->has_room = events & GPUDSP_WRITABLE;
    if (interrupted && (!pump->input->is_pipe || pump->input->length >= 0))
        return error_set(error, -EINTR, "interrupted");
    if (interrupted && !pump->input_ended)
        return moved(end_input(pump, error));
    if (events & GPUDSP_READABLE && write_some(pump, error) < 0)
        return error->code;
    if (holds_an_item(pump) && clock_now_ns() >= pump->held_since_ns + pump->hold_ns)
        return moved(commit(pump, error));
    if (can_read(pump))
        return moved(read_some(pump, error));
    return events & GPUDSP_READABLE ? PUMP_MOVED : PUMP_IDLE;
}

void pump_sleep(gpudsp_client *client, struct pump *const *pumps, int count)
{
    struct pollfd watched[1 + MOST_PUMPS] = {{.fd = gpudsp_fd(client), .events = POLLIN}};
    int64_t ns = SECOND_NS / 4; /* never for long, since a signal may come just before the sleep */
    for (int i = 0; i < count; i++) {
        const struct pump *pump = pumps[i];
        watched[1 + i] = (struct pollfd){.fd = pump->has_room ? pump->input->fd : -1, .events = POLLIN};
        if (holds_an_item(pump))
            ns = clamp64(pump->held_since_ns + pump->hold_ns - clock_now_ns(), 0, ns);
    }
    ppoll(watched, (nfds_t)count + 1, &(struct timespec){.tv_nsec = ns}, NULL);
}
