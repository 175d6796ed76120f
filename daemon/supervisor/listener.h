/* The socket that clients connect to: our own, or one that systemd passed. */
#pragma once

#include "daemon/supervisor/daemon.h"

struct listener {
    struct daemon *daemon;
    int fd;
    char own_path[SOCKET_PATH_BYTES]; /* to remove at the end; "" if the socket is systemd's */
    uv_poll_t poll;
    uv_timer_t pause;
};

/* Claims the socket. Clients that connect then wait until listener_start(). */
int listener_open(struct listener *listener, const struct socket_config *config, struct error *error);
void listener_start(struct listener *listener, struct daemon *daemon);

/* Does nothing to one that was never started, or is stopped already. */
void listener_stop(struct listener *listener);
