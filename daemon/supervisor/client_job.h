/* A client's job, for the files that start it (job_start.c), run it (jobs.c), give it epochs (job_epochs.c)
 * and tie it to a source (listeners.c). */
#pragma once

#include "daemon/schedule/epochs.h"
#include "daemon/supervisor/buffers.h"
#include "daemon/supervisor/plans.h"

struct source;

/* What a job has if it reads a source. */
struct listener {
    struct source *source; /* NULL if it does not */
    struct list link;
    int64_t number;  /* among all that its source has had */
    int64_t first;   /* the index that its first output started at */
    int64_t counted; /* against the limit on listeners */
    int64_t gaps;    /* that it has gone on after */
};

struct client_job {
    uint64_t id;
    struct list link;
    struct client *client; /* NULL once it has gone */
    struct user *user;
    struct epochs epochs;
    struct buffer *buffers[2 * MOST_PORTS]; /* of its inputs, and then of its outputs */
    int buffer_count;
    int gpu; /* that has some of those, or ANY_DEVICE */
    struct listener listener;
    bool is_stream, is_stopped;
    int64_t started_ns;
    struct wire_progress told[MOST_PORTS];
    uint64_t told_mark; /* on its client's channel */
    struct wire_done outcome;
    bool has_non_finite;
    char *failure; /* the text of outcome.status */
};

/* An epoch, with what it holds. */
struct job_epoch {
    struct epoch epoch;
    struct client_job *job;
    struct plan_hold *plan;
    struct buffer *scratch; /* or NULL */
};

static inline struct job_epoch *job_epoch_of(const struct sched_job *sched)
{
    return CONTAINER_OF(sched, struct job_epoch, epoch.sched);
}

static inline struct job_epoch *job_epoch_at(const struct list *link)
{
    return CONTAINER_OF(link, struct job_epoch, epoch.link);
}

/* ---- jobs.c ---- */

/* NULL is no error: the job's DONE may be on its way. */
struct client_job *jobs_find(struct client *client, uint64_t id);

/* Has the job looked at again, after its counters have moved. */
void jobs_wake(struct daemon *daemon, struct client_job *job);

/* The first failure is the one that the client hears. */
void jobs_fail(struct daemon *daemon, struct client_job *job, const struct error *error);

/* Whether it has failed, which it does here if the scheduler has given up on an epoch. Its counters must not
 * be moved after that, since the shards that were dropped would pass for done. */
bool jobs_has_stopped(struct daemon *daemon, struct client_job *job);

void jobs_send_done(struct client *client, uint64_t id, struct wire_done done, const char *text);
void jobs_destroy(struct daemon *daemon, struct client_job *job);

/* ---- job_epochs.c ---- */

/* An epoch with no geometry yet, and a new reference to the plan; or NULL with an error. */
struct job_epoch *job_epoch_create(struct client_job *job, struct plan_hold *plan, struct error *error);
int job_epoch_add_scratch(struct job_epoch *epoch, struct error *error);

/* Makes it the job's last, and hands it to the scheduler. */
void job_epoch_start(struct daemon *daemon, struct job_epoch *epoch);

/* No worker may hold a shard of it. */
void job_epoch_destroy(struct daemon *daemon, struct job_epoch *epoch);

/* Replaces the epochs of a listener with ones that start at `firsts`. */
void job_epochs_resume(struct daemon *daemon, struct client_job *job, const int64_t *firsts);
