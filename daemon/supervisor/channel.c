#include "daemon/supervisor/channel.h"

#include <stdlib.h>
#include <unistd.h>

#define PACKETS_IN_A_TURN 8
#define PAUSE_AT_PACKETS 8
#define DROP_AT_PACKETS 512 /* the results of as many jobs as a user may have, and more */

struct queued_packet {
    struct list link;
    struct wire_packet packet;
};

struct channel {
    uv_poll_t poll;
    int fd;
    int events;
    int failure;
    bool closed;
    struct channel_owner owner;
    struct list queue;
    int queued;
    uint64_t packets_gone;
    struct list unsent_link, *unsent;
};

static void drop_packet(struct channel *channel, struct queued_packet *queued)
{
    list_remove(&queued->link);
    wire_packet_clear(&queued->packet);
    free(queued);
    channel->queued--;
    channel->packets_gone++;
}

static int send_queue(struct channel *channel)
{
    list_for_each (link, &channel->queue) {
        struct queued_packet *queued = CONTAINER_OF(link, struct queued_packet, link);
        int status = queued->packet.bytes ? wire_send(channel->fd, &queued->packet) : 0;
        if (status < 0)
            return status;
        drop_packet(channel, queued);
    }
    return 0;
}

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

void channel_close(struct channel *channel)
{
    if (!channel || channel->closed)
        return;
    channel->closed = true;
    send_queue(channel);
    list_for_each (link, &channel->queue)
        drop_packet(channel, CONTAINER_OF(link, struct queued_packet, link));
    list_remove(&channel->unsent_link);
    uv_close((uv_handle_t *)&channel->poll, on_closed);
    close(channel->fd);
}

static void end(struct channel *channel, int code)
{
    if (channel->closed)
        return;
    channel_close(channel);
    channel->owner.on_end(channel->owner.data, code);
}

static bool is_paused(const struct channel *channel)
{
    return channel->owner.is_untrusted && channel->queued >= PAUSE_AT_PACKETS;
}

static void receive(struct channel *channel, int most_packets)
{
    struct wire_packet packet;
    struct wire_message message;
    int status = 0;
    wire_packet_init(&packet);
    for (int i = 0; i < most_packets && status == 0 && !channel->closed && !is_paused(channel); i++) {
        status = wire_receive(channel->fd, &packet);
        while (status >= 0 && !channel->closed && !channel->failure &&
               (status = wire_packet_next(&packet, &message)) > 0)
            channel->owner.on_message(channel->owner.data, &message);
    }
    wire_packet_clear(&packet);
    if (status < 0 && status != -EAGAIN)
        end(channel, status);
}

void channel_drain(struct channel *channel)
{
    if (channel)
        receive(channel, INT32_MAX);
}

static void on_poll(uv_poll_t *poll, int status, int events);

static void flush(struct channel *channel)
{
    list_remove(&channel->unsent_link);
    int status = channel->failure ? channel->failure : send_queue(channel);
    if (status < 0 && status != -EAGAIN) {
        /* A worker's last words may still be waiting. */
        if (!channel->owner.is_untrusted)
            channel_drain(channel);
        end(channel, status);
        return;
    }
    int events = (is_paused(channel) ? 0 : UV_READABLE) | (channel->queued ? UV_WRITABLE : 0);
    if (events != channel->events)
        uv_poll_start(&channel->poll, events, on_poll);
    channel->events = events;
}

static void on_poll(uv_poll_t *poll, int status, int events)
{
    struct channel *channel = poll->data;
    if (status < 0) {
        channel_drain(channel);
        end(channel, -ECONNRESET);
        return;
    }
    if (events & UV_READABLE)
        receive(channel, PACKETS_IN_A_TURN);
    if (events & UV_WRITABLE && !channel->closed)
        flush(channel);
}

struct channel *channel_open(uv_loop_t *loop, int fd, struct channel_owner owner, struct list *unsent)
{
    struct channel *channel = malloc(sizeof *channel);
    if (channel)
        *channel = (struct channel){.fd = fd, .owner = owner, .unsent = unsent};
    if (!channel || uv_poll_init(loop, &channel->poll, fd) < 0) {
        free(channel);
        close(fd);
        return NULL;
    }
    channel->poll.data = channel;
    list_init(&channel->queue);
    list_init(&channel->unsent_link);
    flush(channel);
    return channel;
}

static int add_to_new_packet(struct channel *channel, const struct wire_message *message)
{
    if (channel->owner.is_untrusted && channel->queued == DROP_AT_PACKETS)
        return -ENOBUFS;
    struct queued_packet *queued = malloc(sizeof *queued);
    if (!queued)
        return -ENOMEM;
    list_init(&queued->link);
    wire_packet_init(&queued->packet);
    list_move_last(&channel->queue, &queued->link);
    channel->queued++;
    return wire_packet_add(&queued->packet, message);
}

void channel_send(struct channel *channel, const struct wire_message *message)
{
    if (!channel || channel->closed || channel->failure)
        return;
    int status = -ENOSPC;
    if (channel->queued)
        status = wire_packet_add(&CONTAINER_OF(channel->queue.previous, struct queued_packet, link)->packet,
                                 message);
    channel->failure = status == -ENOSPC ? add_to_new_packet(channel, message) : status;
    list_move_last(channel->unsent, &channel->unsent_link);
}

uint64_t channel_mark(const struct channel *channel)
{
    return channel->packets_gone + (uint64_t)channel->queued;
}

bool channel_has_sent(const struct channel *channel, uint64_t mark)
{
    return channel->packets_gone >= mark;
}

void channel_flush_all(struct list *unsent)
{
    while (!list_empty(unsent))
        flush(CONTAINER_OF(unsent->next, struct channel, unsent_link));
}
