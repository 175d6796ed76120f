/* SIGINT, SIGTERM and SIGHUP. The first is noted, for the run to act on; a second one ends the program. */
#pragma once

#include <stdbool.h>

void interrupt_catch(void);

/* The signal that came, or 0. */
int interrupt_signal(void);

/* Soon after a signal, writing to this pipe fails, so that a stalled reader cannot hold the program. Ctrl-C
 * is how a live run is meant to end, so that still waits for the reader. */
void interrupt_watch_pipe(int fd, bool is_live);

/* Before a descriptor is closed. */
void interrupt_forget_pipe(int fd);
