/* The worker processes: starting them, handing them shards, and replacing those that fail. */
#pragma once

#include "daemon/config/config.h"
#include "daemon/supervisor/channel.h"

enum worker_state {
    STATE_STARTING,
    STATE_READY,
    STATE_FAILED, /* it is tried again now and then */
};

/* A memfd that workers are sent when they first need it. */
struct shared {
    struct list link;
    uint64_t id;
    int fd;
    int64_t bytes;
    int64_t load_ns; /* a generous bound on loading it, if it is a plan */
    bool is_plan;
    bool is_warm;     /* every worker loads it before it is ready */
    uint64_t workers; /* that have it */
};

/* Totals, and the same with the past fading out over a few seconds. */
struct worker_counts {
    int64_t shards, restarts, bytes, busy_ns;
    double recent_bytes, recent_busy_ns;
    int64_t recent_at_ns;
};

struct worker {
    struct pool *pool;
    int index;
    char device[DEVICE_NAME_BYTES];
    bool is_cuda;
    enum worker_state state;
    struct worker_ready about;
    struct error last_failure;
    struct worker_counts counts;

    uv_process_t *process; /* NULL between one life and the next */
    struct channel *channel;
    uv_timer_t timer; /* for whatever is next: the restart, or the deadline for starting or for dying */
    bool was_ready, is_dying, has_exited;
    int failed_starts, deaths; /* in a row */
};

struct pool_owner {
    void *data;
    /* Comes before the scheduler hears of it. `failure` is NULL if all went well. */
    void (*on_shard)(void *data, struct sched_task *task, const struct worker_done *done,
                     const struct error *failure);
};

struct pool {
    uv_loop_t *loop;
    struct scheduler *scheduler;
    struct list *unsent;
    struct pool_owner owner;
    struct worker_open options;
    int64_t shard_timeout_ns;
    struct worker workers[MOST_WORKERS];
    int count;
    struct list shared;
    uint64_t last_id;
    uv_timer_t watch;
    bool stopping;
};

/* Fill in the fields up to shard_timeout_ns first. */
void pool_start(struct pool *pool, const struct device_list *devices);

/* Ends the workers. The loop runs out once they are gone. */
void pool_stop(struct pool *pool);

int pool_count_in_state(const struct pool *pool, enum worker_state state);

/* Takes over `fd`. */
void pool_share(struct pool *pool, struct shared *shared, int fd, int64_t bytes, bool is_plan);
void pool_set_warm(struct pool *pool, struct shared *shared, bool is_warm);

/* No shard may be using it. */
void pool_withdraw(struct pool *pool, struct shared *shared);

/* Sends a task to its worker, after any of `needs` that it lacks. An entry may be NULL. */
void pool_send(struct pool *pool, const struct sched_task *task, struct shared *const *needs, int need_count);

/* The share of time that a worker has lately been busy, and the bytes a second that it has moved. */
void worker_recent_rates(const struct worker *worker, double *load, double *bytes_per_second);
