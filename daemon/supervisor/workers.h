/* What the daemon knows of its worker processes. pool.c runs them, sharing.c gives them memory and plans,
 * and gpus.c tells their GPUs apart. */
#pragma once

#include <limits.h>

#include "daemon/config/config.h"
#include "daemon/supervisor/channel.h"

enum worker_state {
    STATE_STARTING,
    STATE_READY,
    STATE_FAILED, /* it is tried again now and then */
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

struct worker_program {
    char path[PATH_MAX];
    int fd; /* or -1 */
};

struct pool_owner {
    void *data;
    /* Comes before the scheduler hears of it. `failure` is NULL if all went well, and `done` if the
     * worker may still be writing. */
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
    struct gpu_uuid gpus[MOST_WORKERS]; /* in the order of their numbers */
    int gpu_count;
    bool may_have_lost_gpu;            /* the jobs that need one are due a look */
    struct worker_program programs[2]; /* by is_cuda */
    struct list shared;
    uint64_t last_id;
    uv_timer_t watch;
    bool stopping;
};
