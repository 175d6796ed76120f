/* The objects that the library's users hold. */
#pragma once

#include <sys/types.h>

#include "base/crew.h"
#include "base/id_map.h"
#include "base/list.h"
#include "client/lib/api.h"
#include "client/wire/messages.h"

_Static_assert(GPUDSP_MOST_PORTS == WIRE_MOST_PORTS, "every port fits the wire");

#define SOCKET_PATH_BYTES 108
#define OLD_DAEMON "the daemon is of an older release than this client"
#define UPGRADE_IT "; upgrade it, or restart it if that has been done"

struct reply;

struct gpudsp_client {
    int socket;
    char path[SOCKET_PATH_BYTES]; /* of the socket; "" if the daemon is private */
    pid_t private_daemon;         /* or 0 */
    bool is_joinable;             /* its daemon is a private one with a name */
    pid_t owner;                  /* the process that connected */
    unsigned flags;               /* of its options */
    uint64_t features;            /* the daemon's: enum wire_feature */
    int poll_fd, news_fd;         /* -1 until gpudsp_fd() */
    bool news_signalled;
    struct error broken;   /* why the connection is of no more use, if its code is not 0 */
    int64_t spin_until_ns; /* a small batch is due so soon that sleeping would only delay it */
    uint64_t last_id;
    struct reply *awaited; /* or NULL */

    struct id_map running;   /* jobs of both kinds */
    struct id_map published; /* struct publication */
    struct list batches;     /* that are running */
    struct list news;        /* finished batches, and streams that have moved since they were waited for */
    struct list buffers, plans, streams, sources;
    gpudsp_buffer *run_rings[2]; /* kept from one gpudsp_run() to the next */
    struct crew *crew;           /* NULL unless it copies with threads */

    struct wire_packet incoming, outgoing;
};

struct gpudsp_buffer {
    struct list link;
    gpudsp_client *client;
    uint64_t id;
    void *data;
    size_t bytes;
    bool is_on_gpu; /* so `data` is the caller's to unmap */
    int holders;    /* whoever made it, and each ring of an open stream that lies in it */
};

#define MOST_PORT_AXES 8

struct port {
    struct gpudsp_port described; /* what the user is given */
    struct wire_port wire;
    const char *tail;
    struct gpudsp_axis axes[MOST_PORT_AXES];
    struct wire_axis wire_axes[MOST_PORT_AXES];
};

struct gpudsp_plan {
    struct list link;
    gpudsp_client *client;
    uint64_t id;
    struct gpudsp_plan_info info;
    struct port *inputs, *outputs; /* in one allocation */
    char *tail;                    /* of the daemon's answer, for texts and for coordinates that are listed */

    /* Of the last small gpudsp_run(), so that the next need not ask again. Their `size` starts at 0. */
    int64_t staged_length;
    struct gpudsp_sizes staged_sizes;
};

/* A source, as the connection that it is published on knows it. */
struct publication {
    uint64_t id;
    int64_t room_end; /* it may write up to this item */
};

/* Connects to a daemon's socket with no wait, and says hello. The answer goes to `reply`, whose body is a
 * wire_hello.
 */
int client_begin(const char *path, struct reply *reply, gpudsp_client **client);

/* Refuses a daemon that knows no sources or switches. */
int client_check_live(const gpudsp_client *client);

void source_close_all(gpudsp_client *client);

/* Returns a socket to a private daemon, or -errno. `pid` is set only if this starts it. `name` may be NULL.
 */
int private_daemon_reach(const char *program, const char *name, pid_t *pid);
