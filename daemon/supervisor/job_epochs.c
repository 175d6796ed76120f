/* A job's epochs: what each holds, and the two ways in which a running job gets new ones. */
#include <stdlib.h>

#include "daemon/schedule/borders.h"
#include "daemon/supervisor/client_job.h"
#include "daemon/supervisor/jobs.h"
#include "daemon/supervisor/listeners.h"

#define MOST_EPOCHS 256 /* each turn of a job looks at all of them */

struct job_epoch *job_epoch_create(struct client_job *job, struct plan_hold *plan, struct error *error)
{
    struct job_epoch *epoch = malloc(sizeof *epoch);
    if (!epoch) {
        (void)daemon_out_of_memory(error);
        return NULL;
    }
    *epoch = (struct job_epoch){.job = job, .plan = plan};
    list_init(&epoch->epoch.link);
    list_init(&epoch->epoch.sched.link);
    list_init(&epoch->epoch.sched.changed_link);
    plan->references++;
    return epoch;
}

int job_epoch_add_scratch(struct job_epoch *epoch, struct error *error)
{
    struct job *geometry = &epoch->epoch.sched.job;
    if (!geometry->scratch_bytes)
        return 0;
    if (!(epoch->scratch = buffer_for_scratch(epoch->job->client, geometry->scratch_bytes, error)))
        return error->code;
    job_attach_scratch(geometry, epoch->scratch->shared.id);
    return 0;
}

void job_epoch_start(struct daemon *daemon, struct job_epoch *epoch)
{
    struct client_job *job = epoch->job;
    epoch->epoch.sched.preferred_workers = job->buffers[0]->shared.workers;
    epoch->epoch.sched.gpu = job->gpu;
    epochs_add(&job->epochs, &epoch->epoch);
    scheduler_add(&daemon->scheduler, &epoch->epoch.sched, &job->user->sched);
}

void job_epoch_destroy(struct daemon *daemon, struct job_epoch *epoch)
{
    if (!epoch)
        return;
    struct sched_job *sched = &epoch->epoch.sched;
    assert(sched->tasks == 0);
    list_remove(&epoch->epoch.link);
    list_remove(&sched->link);
    list_remove(&sched->changed_link);
    job_release(&sched->job);
    buffer_release(daemon, epoch->scratch);
    plan_hold_release(daemon, epoch->plan);
    free(epoch);
}

/* An epoch that gives `outputs` through the rings of `model`; or NULL with an error. */
static struct job_epoch *create_like(struct client_job *job, const struct job *model, struct plan_hold *plan,
                                     const struct range *outputs, struct error *error)
{
    struct job_epoch *epoch = job_epoch_create(job, plan, error);
    if (epoch && job_init_like(&epoch->epoch.sched.job, model, plan->cached->plan, outputs, error) == 0 &&
        job_epoch_add_scratch(epoch, error) == 0)
        return epoch;
    job_epoch_destroy(job->client->daemon, epoch);
    return NULL;
}

/* ---- After a gap ---- */

/* All the new ones are made first, so that a job that fails here still has its old ones to end with. */
void job_epochs_resume(struct daemon *daemon, struct client_job *job, const int64_t *firsts)
{
    struct list made, old;
    struct error error = {0};
    list_init(&made);
    list_for_each (link, &job->epochs.all) {
        const struct job *model = &epoch_of(link)->sched.job;
        struct range outputs[MOST_PORTS];
        if (error.code || (!borders_find_rest(model, firsts, outputs) && model != epochs_last(&job->epochs)))
            continue;
        struct job_epoch *epoch = create_like(job, model, job_epoch_at(link)->plan, outputs, &error);
        if (epoch)
            list_move_last(&made, &epoch->epoch.link);
    }
    if (error.code) {
        jobs_fail(daemon, job, &error);
        list_for_each (link, &made)
            job_epoch_destroy(daemon, job_epoch_at(link));
        return;
    }
    epochs_resume(&job->epochs, firsts, &old);
    list_for_each (link, &old)
        job_epoch_destroy(daemon, job_epoch_at(link));
    list_for_each (link, &made) {
        list_remove(link);
        job_epoch_start(daemon, job_epoch_at(link));
    }
}

/* ---- Switching ---- */

static int switch_plan(struct client_job *job, struct plan_hold *plan, int64_t at, int64_t *firsts,
                       struct error *error)
{
    struct daemon *daemon = job->client->daemon;
    const struct job *last = epochs_last(&job->epochs);
    int64_t oldest[MOST_PORTS];
    struct range outputs[MOST_PORTS];
    if (at < 0 || at >= ENDLESS)
        return error_set(error, -EINVAL, "the index is negative, or past 2^62");
    if (borders_check_switch(last, plan->cached->plan, error) < 0)
        return error->code;
    if (job->epochs.count == MOST_EPOCHS)
        return error_set(error, -E2BIG, "%d switches are waiting already, which is the limit",
                         MOST_EPOCHS - 1);
    if (listener_count_epochs(daemon, job, job->epochs.count + 1, error) < 0)
        return error->code;
    for (int i = 0; i < last->plan->graph.input_count; i++)
        oldest[i] = job->listener.source ? source_free(job->listener.source)
                                         : last->rings[i].range.first + job->epochs.inputs_free[i];
    borders_for_switch(&job->epochs, plan->cached->plan, at, oldest, firsts);
    borders_find_rest(last, firsts, outputs);
    struct job_epoch *epoch = create_like(job, last, plan, outputs, error);
    if (!epoch)
        return error->code;
    epochs_end_at(&job->epochs, firsts);
    job_epoch_start(daemon, epoch);
    jobs_wake(daemon, job);
    return 0;
}

int jobs_handle_switch(struct client *client, struct wire_message *message, struct error *error)
{
    struct client_job *job = jobs_find(client, message->id);
    struct wire_switch request;
    int64_t firsts[MOST_PORTS];
    if (!job || jobs_has_stopped(client->daemon, job))
        return error_set(error, -ESRCH, "the stream has ended");
    if (!job->is_stream)
        return error_set(error, -EINVAL, "only a stream can be switched");
    wire_read_body(message, &request, sizeof request);
    struct plan_hold *plan = plan_hold_find(client, request.plan, error);
    int status = plan ? switch_plan(job, plan, request.at, firsts, error) : error->code;
    plan_hold_release(client->daemon, plan);
    if (status < 0) {
        error_prefix(error, "cannot switch: ");
        return status;
    }
    size_t count = (size_t)epochs_last(&job->epochs)->plan->graph.output_count;
    channel_send(client->channel, &(struct wire_message){.type = WIRE_REPLY,
                                                         .id = message->id,
                                                         .tail = firsts,
                                                         .tail_bytes = count * sizeof *firsts});
    return 0;
}
