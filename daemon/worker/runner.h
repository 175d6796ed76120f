/* Starts shards once all that they need is loaded, and reports those that have finished. A runner is used by
 * one thread, but for runner_add(). */
#pragma once

#include "daemon/worker/store.h"

struct runner {
    struct hub *hub;
    struct store *store;
    enum runner_kind kind;
    struct list waiting_live, waiting; /* the hub's lock guards these two */
    struct list running;
    bool may_start_more;
    int64_t spin_until_ns;
    struct wire_packet outgoing;
};

void runner_init(struct runner *runner, struct hub *hub, struct store *store, enum runner_kind kind);

/* Gives it a task that has been resolved. */
void runner_add(struct runner *runner, struct task *task);

/* Ends a task that it was never given. */
void runner_refuse(struct runner *runner, struct task *task, const struct error *error);

/* Does all that can be done now. */
void runner_step(struct runner *runner);

/* Waits until there may be more to do, or until `fd` can be read, if that is not -1. */
void runner_rest(struct runner *runner, int fd);
