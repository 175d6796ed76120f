/* A connection to a client or a worker, on the event loop. It never blocks: what cannot be sent is queued. */
#pragma once

#include <uv.h>

#include "base/list.h"
#include "client/wire/packet.h"

struct channel;

struct channel_owner {
    void *data;
    /* The message lasts for the call. Both functions may close the channel. */
    void (*on_message)(void *data, struct wire_message *message);
    /* The peer has gone, or broken the framing. The channel is already closed. */
    void (*on_end)(void *data, int code);
    /* Stop reading from a peer that leaves its answers unread, and drop it if they still pile up. */
    bool is_untrusted;
};

/* Takes over `fd`, and closes it on failure. A channel with something to send puts itself in `unsent`. */
struct channel *channel_open(uv_loop_t *loop, int fd, struct channel_owner owner, struct list *unsent);

/* Sends what it can of the queue first. The owner hears nothing more. */
void channel_close(struct channel *channel);

/* Queues a message. A failure shows later, as the channel's end. */
void channel_send(struct channel *channel, const struct wire_message *message);

/* Marks the end of what is queued now, for asking later whether all of that has gone. */
uint64_t channel_mark(const struct channel *channel);
bool channel_has_sent(const struct channel *channel, uint64_t mark);

/* Sends what has been queued since the last call, so that one packet carries many messages. */
void channel_flush_all(struct list *unsent);

/* Handles what has already arrived, without waiting for the loop. */
void channel_drain(struct channel *channel);
