/* Sending, receiving, and waiting for an answer. */
#pragma once

#include "client/lib/client.h"

struct reply {
    void *body; /* where to put it */
    size_t body_bytes;
    bool wants_tail, is_interruptible;
    char *tail; /* allocated, and terminated */
    size_t tail_bytes;
    uint64_t id;
    bool arrived;
    struct error error;
};

/* Returns 0 or the error that broke the connection. Queued messages wait for the next flush. */
int client_queue(gpudsp_client *client, const struct wire_message *message);
int client_flush(gpudsp_client *client);
int client_send(gpudsp_client *client, const struct wire_message *message);

/* Sends a request, and waits for its answer. */
int client_call(gpudsp_client *client, const struct wire_message *request, struct reply *reply);

/* A moment on the monotonic clock; INT64_MAX for a negative timeout. */
int64_t client_deadline(int timeout_ms);

/* Handles one packet. Returns -ETIMEDOUT or -EINTR if none came, and 0 also if the connection broke. */
int client_receive(gpudsp_client *client, int64_t deadline_ns);
