/* The memory and the plans that the daemon has handed to this worker. */
#pragma once

#include "base/id_map.h"
#include "daemon/worker/device.h"

struct store {
    const struct device_ops *ops;
    struct device *device;
    struct id_map memories, plans;
    struct list releasing; /* memory that is dropped, but that the device has not let go of yet */
    int64_t releasing_since_ns;
};

void store_init(struct store *store, const struct device_ops *ops, struct device *device);
void store_release(struct store *store);

/* What cannot be added fails the shards that need it. Only DEVICE_LOST comes back from here. */
void store_add_memory(struct store *store, uint64_t id, int fd, int64_t bytes);
int store_add_plan(struct store *store, uint64_t id, int fd, struct error *error);

void store_drop_memory(struct store *store, uint64_t id);
void store_drop_plan(struct store *store, uint64_t id);

/* Releases a little of the dropped memory. That can stall copies, so a busy worker puts it off for a while.
 */
void store_tidy(struct store *store, bool busy);

/* Fills in what the task's shard refers to by id. */
int store_resolve(struct store *store, struct task *task, struct error *error);
