/* Clients coming and going, and their requests on the way to whoever handles them. */
#pragma once

#include "daemon/supervisor/daemon.h"

/* Takes over a connected socket. */
void connections_accept(struct daemon *daemon, int fd);

void connections_close_all(struct daemon *daemon);
