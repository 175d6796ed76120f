/* All that shards refer to: memory, plans and transforms. Its functions are for the main thread, unless they
 * say otherwise. */
#pragma once

#include "daemon/worker/fft_cache.h"
#include "daemon/worker/memories.h"

struct store {
    struct hub *hub;
    struct memories memories;
    struct fft_cache ffts;
    struct id_map plans;
    struct helper plan_helper;
};

void store_start(struct store *store, struct hub *hub);
void store_stop(struct store *store);

/* A plan that cannot be added fails the shards that need it. */
void store_add_plan(struct store *store, uint64_t id, int fd);
void store_drop_plan(struct store *store, uint64_t id);

void store_wait_for_loads(struct store *store);

/* Fills in what the task's shard refers to by id, and asks for what it needs loaded. */
int store_resolve(struct store *store, struct task *task, struct error *error);

/* Any thread may call the rest, with the hub locked. */

bool store_is_loading(const struct store *store);

/* Returns 1 if all that the task needs has been loaded, 0 if not yet, or why something could not be. */
int store_check_loads(struct task *task, struct error *error);

/* At the end of every task. */
void store_release_loads(struct task *task);
