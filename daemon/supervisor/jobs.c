#include "daemon/supervisor/jobs.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "daemon/schedule/flow.h"
#include "daemon/supervisor/client_job.h"
#include "daemon/supervisor/gpus.h"
#include "daemon/supervisor/listeners.h"
#include "daemon/supervisor/log.h"

/* ---- Running ---- */

static void record_failure(struct client_job *job, const struct error *error)
{
    job->outcome.status = error->code;
    free(job->failure);
    job->failure = strdup(error->text);
}

void jobs_wake(struct daemon *daemon, struct client_job *job)
{
    list_for_each (link, &job->epochs.all)
        scheduler_wake(&daemon->scheduler, &epoch_of(link)->sched);
}

void jobs_fail(struct daemon *daemon, struct client_job *job, const struct error *error)
{
    if (job->is_stopped || epochs_are_complete(&job->epochs))
        return;
    job->is_stopped = true;
    record_failure(job, error);
    list_for_each (link, &job->epochs.all) {
        scheduler_stop(&daemon->scheduler, &epoch_of(link)->sched);
        pool_cancel(&daemon->pool, &epoch_of(link)->sched);
    }
}

bool jobs_has_stopped(struct daemon *daemon, struct client_job *job)
{
    list_for_each (link, &job->epochs.all) {
        struct error error;
        if (!epoch_of(link)->sched.poisoned)
            continue;
        error_format(&error, -EIO,
                     "a shard of this job took down its worker %d times in a row; the daemon's log says how",
                     MOST_STRIKES);
        jobs_fail(daemon, job, &error);
    }
    return job->is_stopped;
}

static void cancel(struct daemon *daemon, struct client_job *job)
{
    static const struct error cancelled = {-ECANCELED, "the job was cancelled"};
    jobs_fail(daemon, job, &cancelled);
}

struct client_job *jobs_find(struct client *client, uint64_t id)
{
    uint64_t *found = id_map_find(&client->jobs, id);
    return found ? CONTAINER_OF(found, struct client_job, id) : NULL;
}

static int feed_port(struct client_job *job, const struct wire_feed *feed, struct error *error)
{
    const struct graph *graph = &epochs_last(&job->epochs)->plan->graph;
    bool has_input = feed->port < (uint64_t)graph->input_count,
         has_output = feed->port < (uint64_t)graph->output_count;
    int port = (int)feed->port;
    if (!has_input && !has_output)
        return error_set(error, -ERANGE, "the stream has no port %" PRIu64, feed->port);
    if (has_output && epochs_consume_output(&job->epochs, port, feed->output_consumed, error) < 0)
        return error->code;
    if (has_input && !job->listener.source)
        return epochs_feed_input(&job->epochs, port, feed->input_valid, feed->finished, error);
    if (has_input && feed->finished)
        listener_finish(job->client->daemon, job);
    return 0;
}

int jobs_handle_feed(struct client *client, struct wire_message *message, struct error *error)
{
    struct client_job *job = jobs_find(client, message->id);
    struct wire_feed feed;
    if (!job || jobs_has_stopped(client->daemon, job))
        return 0;
    if (!job->is_stream)
        return error_set(error, -EINVAL, "only a stream can be fed");
    wire_read_body(message, &feed, sizeof feed);
    if (feed_port(job, &feed, error) < 0)
        jobs_fail(client->daemon, job, error);
    jobs_wake(client->daemon, job);
    return 0;
}

int jobs_handle_cancel(struct client *client, struct wire_message *message, struct error *error)
{
    (void)error;
    struct client_job *job = jobs_find(client, message->id);
    if (job)
        cancel(client->daemon, job);
    return 0;
}

void jobs_forget_client(struct client *client)
{
    for (uint64_t *id; (id = id_map_any(&client->jobs));) {
        struct client_job *job = CONTAINER_OF(id, struct client_job, id);
        id_map_remove(&client->jobs, *id);
        job->client = NULL;
        cancel(client->daemon, job);
    }
}

void jobs_fail_all(struct daemon *daemon, const struct error *error)
{
    list_for_each (link, &daemon->jobs)
        jobs_fail(daemon, CONTAINER_OF(link, struct client_job, link), error);
}

static enum priority priority_of(const struct client_job *job)
{
    return epochs_last(&job->epochs)->policy.is_live ? PRIORITY_LIVE : PRIORITY_BATCH;
}

/* A client takes a cancelled job to have let go of its buffers, so this outweighs an earlier failure. */
static void abandon_buffers(struct client_job *job, const struct error *failure)
{
    for (int i = epochs_last(&job->epochs)->plan->graph.input_count; i < job->buffer_count; i++)
        job->buffers[i]->is_unsafe = true;
    record_failure(job, failure);
}

void jobs_on_shard(void *data, struct sched_task *task, const struct worker_done *done,
                   const struct error *failure)
{
    struct daemon *daemon = data;
    struct client_job *job = job_epoch_of(task->job)->job;
    assert(done || failure);
    if (!done)
        abandon_buffers(job, failure);
    if (failure) {
        jobs_fail(daemon, job, failure);
        return;
    }
    histogram_add(&daemon->shard_latency[priority_of(job)], clock_now_ns() - task->sent_ns);
    if (job->epochs.is_overrun)
        return;
    job->outcome.clipped += done->clipped;
    job->outcome.non_finite += done->non_finite;
    job->has_non_finite |= done->non_finite_again > 0;
    job->outcome.underflow |= done->underflow;
    job->outcome.overflow |= done->overflow;
}

static struct wire_progress progress_of(const struct client_job *job, int port)
{
    const struct graph *graph = &epochs_last(&job->epochs)->plan->graph;
    const struct epochs_output *output = &job->epochs.outputs[port];
    bool is_listener = job->listener.source;
    struct wire_progress progress = {.port = (uint64_t)port};
    if (port < graph->input_count && !is_listener)
        progress.input_free = job->epochs.inputs_free[port];
    if (port < graph->output_count) {
        progress.output_valid = output->valid;
        progress.output_skipped = is_listener ? output->origin : 0;
    }
    return progress;
}

static void tell_progress(struct client_job *job, int first_port)
{
    const struct graph *graph = &epochs_last(&job->epochs)->plan->graph;
    if (!job->is_stream || job->is_stopped || !job->client)
        return;
    for (int port = first_port; port < max64(graph->input_count, graph->output_count); port++) {
        struct wire_progress now = progress_of(job, port);
        job->told[port].port = now.port;
        if (memcmp(&now, &job->told[port], sizeof now) == 0)
            continue;
        job->told[port] = now;
        channel_send(job->client->channel, &(struct wire_message){.type = WIRE_PROGRESS,
                                                                  .id = job->id,
                                                                  CLIENT_BODY(job->client, now, port)});
        job->told_mark = channel_mark(job->client->channel);
    }
}

/* A listener moves on even if its client reads nothing, and its news must not pile up. The client asks for
 * more by releasing what it has been told of. */
static bool has_news_waiting(const struct client_job *job)
{
    if (!job->listener.source || !job->client || channel_has_sent(job->client->channel, job->told_mark))
        return false;
    for (int port = 0; port < epochs_last(&job->epochs)->plan->graph.output_count; port++)
        if (job->told[port].output_valid > job->epochs.outputs[port].consumed)
            return true;
    return false;
}

/* ---- Ending ---- */

void jobs_destroy(struct daemon *daemon, struct client_job *job)
{
    listener_leave(daemon, job);
    list_for_each (link, &job->epochs.all)
        job_epoch_destroy(daemon, job_epoch_at(link));
    for (int i = 0; i < job->buffer_count; i++)
        buffer_release(daemon, job->buffers[i]);
    quota_give(&daemon->quota, job->user, RESOURCE_JOBS, 1);
    free(job->failure);
    free(job);
}

void jobs_send_done(struct client *client, uint64_t id, struct wire_done done, const char *text)
{
    channel_send(client->channel, &(struct wire_message){.type = WIRE_DONE,
                                                         .id = id,
                                                         CLIENT_BODY(client, done, unequal_inputs),
                                                         .tail = text,
                                                         .tail_bytes = text ? strlen(text) : 0});
}

/* Success, failure, cancellation and disconnection all end here. */
static void end(struct daemon *daemon, struct client_job *job)
{
    int status = job->outcome.status;
    job->outcome.items = status < 0 ? job->told->output_valid : job->epochs.outputs->valid;
    job->outcome.unequal_inputs = job_has_unequal_inputs(epochs_last(&job->epochs));
    /* One branch may pass over what another reads only later, and so leave it uncounted. */
    job->outcome.non_finite = max64(job->outcome.non_finite, job->has_non_finite);
    /* Infinite input makes infinite products too, and has a warning of its own. */
    job->outcome.overflow &= job->outcome.non_finite == 0;
    tell_progress(job, job->listener.source ? 0 : 1);
    daemon->outcomes[status == 0            ? OUTCOME_DONE
                     : status == -ECANCELED ? OUTCOME_CANCELLED
                                            : OUTCOME_FAILED]++;
    if (status == 0 && !job->is_stream)
        histogram_add(&daemon->batch_latency[priority_of(job)], clock_now_ns() - job->started_ns);
    if (status < 0 && status != -ECANCELED)
        log_line(LOG_NOTICE, "a job of uid %d failed: %s", (int)job->user->id,
                 job->failure ? job->failure : "");
    if (job->client) {
        jobs_send_done(job->client, job->id, job->outcome, job->failure);
        id_map_remove(&job->client->jobs, job->id);
        job->client->job_count--;
    }
    list_remove(&job->link);
    jobs_destroy(daemon, job);
}

/* Lets go of the epochs that are over, in order, but for the last. Returns whether all of them are. */
static bool retire_epochs(struct daemon *daemon, struct client_job *job)
{
    bool are_over = job->is_stopped || !job->epochs.is_overrun;
    epochs_update(&job->epochs);
    list_for_each (link, &job->epochs.all) {
        struct epoch *epoch = epoch_of(link);
        if (!scheduler_job_is_over(&epoch->sched)) {
            are_over = false;
        } else if (are_over && link != job->epochs.all.previous) {
            epochs_remove(&job->epochs, epoch);
            job_epoch_destroy(daemon, job_epoch_at(link));
        }
    }
    struct error never;
    listener_count_epochs(daemon, job, job->epochs.count, &never);
    return are_over;
}

static void fail_if_no_device(struct daemon *daemon)
{
    const struct pool *pool = &daemon->pool;
    if (pool_count_in_state(pool, STATE_FAILED) < pool->count)
        return;
    struct error error;
    error_format(&error, -ENODEV, "no device is working (%s: %s)", pool->workers->device,
                 pool->workers->last_failure.text);
    jobs_fail_all(daemon, &error);
}

static void fail_if_gpu_is_lost(struct daemon *daemon)
{
    if (!daemon->pool.may_have_lost_gpu)
        return;
    daemon->pool.may_have_lost_gpu = false;
    list_for_each (link, &daemon->jobs) {
        struct client_job *job = CONTAINER_OF(link, struct client_job, link);
        struct error error;
        if (gpus_check_working(&daemon->pool, job->gpu, &error) < 0)
            jobs_fail(daemon, job, &error);
    }
}

static void send_task(struct daemon *daemon, struct sched_task *task)
{
    const struct job_epoch *epoch = job_epoch_of(task->job);
    const struct client_job *job = epoch->job;
    struct shared *needs[2 + ARRAY_LENGTH(job->buffers)] = {&epoch->plan->cached->shared};
    int count = 1;
    for (int i = 0; i < job->buffer_count; i++)
        needs[count++] = &job->buffers[i]->shared;
    if (epoch->scratch)
        needs[count++] = &epoch->scratch->shared;
    task->shard.order.plan = needs[0]->id;
    task->shard.order.source = job->listener.source ? job->listener.source->number : 0;
    pool_send(&daemon->pool, task, needs, count);
}

/* Returns whether it may have new shards. */
static bool attend_to(struct daemon *daemon, struct sched_job *changed)
{
    struct client_job *job = job_epoch_of(changed)->job;
    bool has_resumed = !jobs_has_stopped(daemon, job) && listener_resume(daemon, job);
    list_for_each (link, &job->epochs.all)
        list_remove(&epoch_of(link)->sched.changed_link);
    if (retire_epochs(daemon, job))
        end(daemon, job);
    else if (!has_news_waiting(job))
        tell_progress(job, 0);
    return has_resumed;
}

void jobs_advance(struct daemon *daemon)
{
    int64_t now_ns = clock_now_ns();
    fail_if_no_device(daemon);
    fail_if_gpu_is_lost(daemon);
    sources_advance(daemon);
    for (bool may_have_shards = true; may_have_shards;) {
        may_have_shards = false;
        for (struct sched_task *task; (task = scheduler_next(&daemon->scheduler, now_ns));)
            send_task(daemon, task);
        for (struct sched_job *changed; (changed = scheduler_take_changed(&daemon->scheduler));)
            may_have_shards |= attend_to(daemon, changed);
    }
}
