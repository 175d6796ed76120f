#include "client/wire/packet.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

union control {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
};

void wire_packet_init(struct wire_packet *packet)
{
    packet->bytes = packet->read_bytes = 0;
    packet->fd = -1;
}

void wire_packet_clear(struct wire_packet *packet)
{
    if (packet->fd >= 0)
        close(packet->fd);
    wire_packet_init(packet);
}

static void put(struct wire_packet *packet, const void *data, size_t bytes)
{
    if (bytes == 0)
        return;
    memset(packet->data + packet->bytes + wire_padded(bytes) - 8, 0, 8);
    memcpy(packet->data + packet->bytes, data, bytes);
    packet->bytes += wire_padded(bytes);
}

int wire_packet_add(struct wire_packet *packet, const struct wire_message *message)
{
    bool long_tail = message->tail_bytes > WIRE_INLINE_TAIL_BYTES;
    struct wire_header header = {message->type, long_tail ? WIRE_TAIL_IN_FD : message->flags,
                                 (uint16_t)message->body_bytes, long_tail ? 0 : (uint16_t)message->tail_bytes,
                                 message->id};
    size_t bytes = sizeof header + wire_padded(header.body_bytes) + wire_padded(header.tail_bytes);
    if (bytes > WIRE_PACKET_BYTES - packet->bytes || (header.flags && packet->fd >= 0))
        return -ENOSPC;
    if (header.flags) {
        struct error error;
        int fd = long_tail ? memfd_from_bytes(message->tail, message->tail_bytes, &error)
                           : fcntl(message->fd, F_DUPFD_CLOEXEC, 0);
        if (fd < 0)
            return long_tail ? fd : -errno;
        packet->fd = fd;
    }
    put(packet, &header, sizeof header);
    put(packet, message->body, header.body_bytes);
    put(packet, message->tail, header.tail_bytes);
    return 0;
}

int wire_packet_next(struct wire_packet *packet, struct wire_message *message)
{
    struct wire_header header;
    size_t left = packet->bytes - packet->read_bytes;
    const char *at = packet->data + packet->read_bytes;
    if (left < sizeof header)
        return left == 0 ? 0 : -EPROTO;
    memcpy(&header, at, sizeof header);
    size_t tail_offset = sizeof header + wire_padded(header.body_bytes);
    size_t bytes = tail_offset + wire_padded(header.tail_bytes);
    if (bytes > left || header.tail_bytes > WIRE_INLINE_TAIL_BYTES)
        return -EPROTO;
    *message =
        (struct wire_message){.type = header.type,
                              .flags = header.flags,
                              .id = header.id,
                              .body = at + sizeof header,
                              .body_bytes = header.body_bytes,
                              .tail = at + tail_offset,
                              .tail_bytes = header.tail_bytes,
                              .fd = header.flags & (WIRE_TAKES_FD | WIRE_TAIL_IN_FD) ? packet->fd : -1};
    packet->read_bytes += bytes;
    return 1;
}

int wire_send(int socket, const struct wire_packet *packet)
{
    struct iovec data = {(void *)packet->data, packet->bytes};
    struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1};
    union control control = {.room = {0}};
    if (packet->fd >= 0) {
        control.header.cmsg_len = CMSG_LEN(sizeof(int));
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), &packet->fd, sizeof(int));
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
    }
    return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -errno : 0;
}

/* Room for one descriptor is, by its padding, room for two. */
static void take_descriptors(struct msghdr *message, struct wire_packet *packet)
{
    struct cmsghdr *header = CMSG_FIRSTHDR(message);
    if (!header || header->cmsg_level != SOL_SOCKET || header->cmsg_type != SCM_RIGHTS)
        return;
    for (size_t at = 0; CMSG_LEN(at) < header->cmsg_len; at += sizeof(int)) {
        int fd;
        memcpy(&fd, CMSG_DATA(header) + at, sizeof fd);
        if (at == 0)
            packet->fd = fd;
        else
            close(fd);
    }
}

int wire_receive(int socket, struct wire_packet *packet)
{
    union control control;
    struct iovec data = {packet->data, sizeof packet->data};
    struct msghdr message = {
        .msg_iov = &data, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
    wire_packet_clear(packet);
    ssize_t bytes = recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    /* A peer that closed without reading everything leaves this error in front of its last words. */
    if (bytes < 0 && errno == ECONNRESET)
        bytes = recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (bytes < 0)
        return -errno;
    take_descriptors(&message, packet);
    if (message.msg_flags & MSG_TRUNC)
        return -EPROTO;
    packet->bytes = (size_t)bytes;
    return bytes == 0 ? -ECONNRESET : 0;
}

void wire_read_body(const struct wire_message *message, void *body, size_t bytes)
{
    memset(body, 0, bytes);
    memcpy(body, message->body, bytes < message->body_bytes ? bytes : message->body_bytes);
}

bool wire_read_entry(const struct wire_message *message, uint64_t offset, size_t entry_bytes, size_t index,
                     void *entry, size_t bytes)
{
    memset(entry, 0, bytes);
    if (entry_bytes == 0 || offset > message->tail_bytes ||
        index >= (message->tail_bytes - offset) / entry_bytes)
        return false;
    memcpy(entry, (const char *)message->tail + offset + index * entry_bytes,
           bytes < entry_bytes ? bytes : entry_bytes);
    return true;
}

int wire_map_tail(struct wire_message *message, struct mapping *mapping, int64_t most_bytes,
                  struct error *error)
{
    *mapping = (struct mapping){0};
    if (!(message->flags & WIRE_TAIL_IN_FD))
        return 0;
    int status = mapping_open(mapping, message->fd, most_bytes, error);
    message->tail = mapping->data;
    message->tail_bytes = mapping->bytes;
    return status;
}
