/* The worker processes: starting them, handing them shards, and replacing those that fail. */
#pragma once

#include "daemon/supervisor/sharing.h"

/* Fill in the fields up to shard_timeout_ns first. */
void pool_start(struct pool *pool, const struct device_list *devices);

/* Ends the workers. The loop runs out once they are gone. */
void pool_stop(struct pool *pool);

int pool_count_in_state(const struct pool *pool, enum worker_state state);

/* Sends a task to its worker, after any of `needs` that it lacks. */
void pool_send(struct pool *pool, const struct sched_task *task, struct shared *const *needs, int need_count);

/* Asks the workers to give up the job's shards. Each still comes back. */
void pool_cancel(struct pool *pool, const struct sched_job *job);

/* The share of time that a worker has lately been busy, and the bytes a second that it has moved. */
void worker_recent_rates(const struct worker *worker, double *load, double *bytes_per_second);
