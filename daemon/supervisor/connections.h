/* Clients coming and going, and their requests on the way to whoever handles them. */
#pragma once

#include "daemon/supervisor/daemon.h"

/* Takes over a connected socket. */
void connections_accept(struct daemon *daemon, int fd);

/* Whether every client has been sent all that was queued for it. */
bool connections_are_flushed(const struct daemon *daemon);

void connections_close_all(struct daemon *daemon);
