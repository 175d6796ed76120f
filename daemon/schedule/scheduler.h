/* Decides which shard goes to which worker, and what happens to shards whose worker is lost. Pure logic:
 * it does no I/O and takes the time as an argument, so any number of devices can be simulated. */
#pragma once

#include "daemon/schedule/job.h"

#define MOST_WORKERS 64 /* a set of them is a uint64_t */
#define MOST_STRIKES 4  /* workers that a shard may take down while running alone */
#define ANY_DEVICE 0    /* in place of the daemon's own number for a GPU, which is from 1 to MOST_WORKERS */

enum priority {
    PRIORITY_LIVE,
    PRIORITY_BATCH,
    PRIORITIES,
};

/* A worker has room for each kind of shard, so that no kind waits for another to end. */
enum lane {
    LANE_LIVE,
    LANE_SMALL,
    LANE_BULK,
    LANES,
};

enum queue {
    QUEUE_LIVE,
    QUEUE_SMALL,
    QUEUE_BULK, /* also the live jobs whose least shard would hold up the others */
    QUEUES,
};

struct sched_user {
    struct list link[PRIORITIES]; /* among those who may have work */
    int64_t spent_ns[PRIORITIES]; /* device time */
    int highest_gpu;              /* that its jobs have needed */
    /* Jobs that may have a shard, served in turn. They are by the GPU that they need, so that a busy one
     * holds up no job that could run elsewhere. */
    struct list queues[1 + MOST_WORKERS][QUEUES];
};

struct sched_job {
    struct job job;
    uint64_t id;
    struct sched_user *user;
    enum queue queue;
    struct list link, changed_link;
    uint64_t turn;              /* rises each time that it goes to the back of its queue */
    int gpu;                    /* that has some of its memory, and so must run it; or ANY_DEVICE */
    uint64_t preferred_workers; /* those that have its buffers */
    uint64_t warm_workers; /* those that have finished a shard of it, and so have loaded all that it needs */
    int tasks;             /* with workers, or waiting to run again */
    bool on_trial;         /* a suspect of it is running. One at a time is enough to find out. */
    bool stopped;
    bool poisoned; /* stopped because a shard of it kept killing workers */
};

struct sched_task {
    struct sched_job *job;
    struct list link;
    uint64_t id;
    int worker;
    enum lane lane;
    int64_t sent_ns, estimate_ns;
    bool suspect; /* a worker died holding it, so it runs alone */
    int strikes;
    uint64_t fatal_to;  /* the workers that died running it alone */
    struct shard shard; /* last, so that it need not be zeroed: it is large, and job_cut() fills it */
};

struct sched_worker {
    bool ready;
    int gpu;                           /* ANY_DEVICE for a CPU, and until it is known */
    double flops_per_ns, bytes_per_ns; /* rough, for estimates */
    struct list tasks;
    int held[LANES];
    int64_t held_ns[LANES], finished_ns[LANES];
    int batch_tasks;
    int64_t prepaid_ns;       /* of their time, which has earned live work its allowance already */
    int64_t loading_until_ns; /* a plan may keep it from its shards until then */
};

struct scheduler {
    struct sched_worker workers[MOST_WORKERS];
    int worker_count;
    struct list users[PRIORITIES];
    int64_t level_ns[PRIORITIES]; /* where a user who has been idle starts */
    struct list suspects;
    struct list changed; /* jobs that have made progress or lost a task, for the caller to take */
    struct sched_task *spare;
    int64_t live_allowance_ns, earned_until_ns;
    uint64_t last_id, last_turn;
    int64_t retries;
};

void scheduler_init(struct scheduler *scheduler, int worker_count);
void scheduler_release(struct scheduler *scheduler);
void scheduler_init_user(struct sched_user *user);

/* Takes a job whose geometry is attached. */
void scheduler_add(struct scheduler *scheduler, struct sched_job *job, struct sched_user *user);

/* Call when the job's rings have moved. */
void scheduler_wake(struct scheduler *scheduler, struct sched_job *job);

/* The job gets no more shards. Those that workers hold must still come back. */
void scheduler_stop(struct scheduler *scheduler, struct sched_job *job);

/* Whether the job may be freed: no device will touch its memory again. */
bool scheduler_job_is_over(const struct sched_job *job);

/* The next job in `changed`, or NULL. */
struct sched_job *scheduler_take_changed(struct scheduler *scheduler);

/* The next task to send to its worker, or NULL. */
struct sched_task *scheduler_next(struct scheduler *scheduler, int64_t now_ns);

struct sched_task *scheduler_find(struct scheduler *scheduler, int worker, uint64_t id);

/* Frees the task. */
void scheduler_complete(struct scheduler *scheduler, struct sched_task *task, int64_t busy_ns,
                        int64_t now_ns);

/* Call only once the worker's process is gone, since until then its copies may still be writing. */
void scheduler_worker_lost(struct scheduler *scheduler, int worker);

/* Whether the worker has held a shard for too long without finishing one. */
bool scheduler_is_overdue(const struct scheduler *scheduler, int worker, int64_t timeout_ns, int64_t now_ns);

static inline int scheduler_held(const struct sched_worker *worker)
{
    return worker->held[LANE_LIVE] + worker->held[LANE_SMALL] + worker->held[LANE_BULK];
}
