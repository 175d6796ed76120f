/* Shared memory: clients' buffers, which may be on a GPU, and jobs' scratch. The daemon counts it and passes
 * it on, but never maps it. */
#pragma once

#include "daemon/supervisor/client.h"

/* It lasts until its client and its last job have both let go. */
struct buffer {
    uint64_t id; /* the client's name for it */
    struct shared shared;
    struct user *user;
    ino_t file;
    int64_t host_bytes;
    int references;
    bool is_unsafe; /* a worker that could not be ended may still write to it */
};

request_handler buffers_handle_add, buffers_handle_drop;
void buffers_forget_client(struct client *client);

/* Both give a new reference, or NULL with an error. */
struct buffer *buffer_find(struct client *client, uint64_t id, struct error *error);
struct buffer *buffer_for_scratch(struct client *client, int64_t bytes, struct error *error);

/* Whether they are known to be the same memory. */
bool buffers_are_one(const struct buffer *a, const struct buffer *b);

/* It counts against this user from now on, even past their limits. */
void buffer_charge_to(struct daemon *daemon, struct buffer *buffer, struct user *user);

void buffer_release(struct daemon *daemon, struct buffer *buffer);
