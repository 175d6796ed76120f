/* The library's connection: sending, receiving, and waiting for an answer. */
#pragma once

#include <sys/types.h>

#include "base/id_map.h"
#include "base/list.h"
#include "client/wire/messages.h"
#include "gpudsp.h"

/* What gpudsp_error() gives. */
extern _Thread_local struct error last_error;

#define fail(code, ...) error_set(&last_error, code, __VA_ARGS__)
#define fail_no_memory() error_out_of_memory(&last_error)

struct reply {
    void *body; /* where to put it */
    size_t body_bytes;
    bool wants_tail;
    char *tail; /* allocated, and terminated */
    size_t tail_bytes;
    uint64_t id;
    bool arrived;
    struct error error;
};

struct gpudsp_client {
    int socket;
    pid_t private_daemon; /* or 0 */
    pid_t owner;          /* the process that connected */
    int poll_fd, news_fd; /* -1 until gpudsp_fd() */
    bool news_signalled;
    struct error broken;   /* why the connection is of no more use, if its code is not 0 */
    int64_t spin_until_ns; /* a small batch is due so soon that sleeping would only delay it */
    uint64_t last_id;
    struct reply *awaited; /* or NULL */

    struct id_map running; /* jobs of both kinds */
    struct list batches;   /* that are running */
    struct list news;      /* finished batches, and streams that have moved since they were waited for */
    struct list buffers, plans, streams;
    gpudsp_buffer *run_rings[2]; /* kept from one gpudsp_run() to the next */

    struct wire_packet incoming, outgoing;
};

struct gpudsp_buffer {
    struct list link;
    gpudsp_client *client;
    uint64_t id;
    void *data;
    size_t bytes;
};

struct gpudsp_plan {
    struct list link;
    gpudsp_client *client;
    uint64_t id;
    struct gpudsp_plan_info info;
    struct gpudsp_axis axes[8];
    struct wire_plan_info wire_info;
    struct wire_axis wire_axes[8];
    char *tail; /* of the daemon's answer, for the chain and for coordinates that are listed */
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

/* Call after changing `news`, to keep gpudsp_fd() in step. */
void client_signal_news(gpudsp_client *client);

/* Starts a daemon, and returns a socket to it or -errno. */
int private_daemon_start(const char *program, pid_t *pid);

/* Copy a struct that starts with its size from the caller, or to the caller. */
int sized_read(void *ours, size_t our_size, const void *theirs, const char *name);
int sized_write(void *theirs, const void *ours, size_t our_size, const char *name);
