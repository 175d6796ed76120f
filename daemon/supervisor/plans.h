/* Clients' requests for plans. What is not in the cache is compiled off the loop. */
#pragma once

#include "daemon/schedule/last_batch.h"
#include "daemon/supervisor/client.h"
#include "daemon/supervisor/plan_cache.h"

/* Enough of libuv's threads for all that may compile at once, and one more for reloading. */
#define PLANS_THREAD_POOL_SIZE "8"

/* A client's hold on a plan. It counts against the user until the client and its last job have let go. */
struct plan_hold {
    uint64_t id;
    struct cached_plan *cached;
    struct user *user;
    int references;
    struct last_batch last_batch;
    int64_t measured_shard_bytes; /* shard_size when a job of it was last measured, or 0 */
};

request_handler plans_handle_add, plans_handle_drop;
void plans_forget_client(struct client *client);

/* Gives a new reference, or NULL with an error. */
struct plan_hold *plan_hold_find(struct client *client, uint64_t id, struct error *error);
void plan_hold_release(struct daemon *daemon, struct plan_hold *hold);
