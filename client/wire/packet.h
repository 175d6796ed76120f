/* Framing on a SOCK_SEQPACKET socket. A packet holds one or more messages and at most one descriptor. A
 * message is a header, a body and a tail, each padded to 8 bytes. docs/protocol.md has the whole protocol. */
#pragma once

#include "base/memfd.h"

#define WIRE_PACKET_BYTES 32768
#define WIRE_INLINE_TAIL_BYTES 16384 /* a longer tail travels in a write-sealed memfd */

enum wire_flag {
    WIRE_TAKES_FD = 1,
    WIRE_TAIL_IN_FD = 2,
};

struct wire_header {
    uint16_t type, flags;
    uint16_t body_bytes, tail_bytes;
    uint64_t id;
};

/* It owns nothing that it refers to. */
struct wire_message {
    uint16_t type, flags;
    uint64_t id;
    const void *body, *tail;
    size_t body_bytes, tail_bytes;
    int fd; /* if a flag says so */
};

/* For the initializer of a message. */
#define WIRE_BODY(object) .body = &(object), .body_bytes = sizeof(object)

struct wire_packet {
    size_t bytes, read_bytes;
    int fd; /* owned by the packet, or -1 */
    _Alignas(8) char data[WIRE_PACKET_BYTES];
};

static inline size_t wire_padded(size_t bytes)
{
    return (bytes + 7) & ~(size_t)7;
}

void wire_packet_init(struct wire_packet *packet);

/* Closes its descriptor and empties it. */
void wire_packet_clear(struct wire_packet *packet);

/* 0, -ENOSPC if the message needs a packet of its own, or another -errno. */
int wire_packet_add(struct wire_packet *packet, const struct wire_message *message);

/* 1 with the next message, 0 after the last, or -EPROTO. */
int wire_packet_next(struct wire_packet *packet, struct wire_message *message);

/* Neither blocks; both give -EAGAIN instead. Receiving gives -ECONNRESET at the end of the connection. */
int wire_send(int socket, const struct wire_packet *packet);
int wire_receive(int socket, struct wire_packet *packet);

/* Bodies only ever grow: fields that the sender did not know read as 0, and those that we don't are ignored.
 */
void wire_read_body(const struct wire_message *message, void *body, size_t bytes);

/* The same for entry `index` of a list whose entries have `entry_bytes` each, from `offset` in the tail on.
 * Returns false if the tail ends before it does. */
bool wire_read_entry(const struct wire_message *message, uint64_t offset, size_t entry_bytes, size_t index,
                     void *entry, size_t bytes);

/* Points the message's tail at its memfd, if it has one, for as long as `mapping` stays open. */
int wire_map_tail(struct wire_message *message, struct mapping *mapping, int64_t most_bytes,
                  struct error *error);
