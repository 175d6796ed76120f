#include "daemon/supervisor/jobs.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "daemon/supervisor/buffers.h"
#include "daemon/supervisor/log.h"
#include "daemon/supervisor/plans.h"

/* How long a shard should compute for, by the rough speed of the slowest device. */
#define GPU_SHARD_NS (3 * MILLISECOND_NS)
#define CPU_SHARD_NS (20 * MILLISECOND_NS)
#define LIVE_SHARD_SHARE 0.1

struct client_job {
    uint64_t id;
    struct list link;
    struct client *client; /* NULL once it has gone */
    struct user *user;
    struct sched_job sched;
    struct plan_hold *plan;
    struct buffer *input, *output, *scratch;
    bool is_stream;
    int64_t started_ns;
    struct wire_progress told;
    struct wire_done outcome;
    char *failure; /* the text of outcome.status */
};

static struct client_job *job_of(struct sched_job *sched)
{
    return CONTAINER_OF(sched, struct client_job, sched);
}

/* ---- Starting ---- */

static struct shard_policy make_policy(const struct daemon *daemon, bool is_live)
{
    double flops = INFINITY;
    for (int i = 0; i < daemon->pool.count; i++)
        flops = fmin(flops, daemon->scheduler.workers[i].flops_per_ns *
                                (daemon->pool.workers[i].is_cuda ? GPU_SHARD_NS : CPU_SHARD_NS));
    return (struct shard_policy){
        .bytes = min64(daemon->config->shard_bytes, is_live ? LIVE_SHARD_BYTES : INT64_MAX),
        .array_bytes = daemon->pool.options.array_bytes,
        .flops = is_live ? flops * LIVE_SHARD_SHARE : flops,
        .depth = WORKER_BULK_SHARDS * daemon->pool.count + 2,
        .is_live = is_live};
}

static bool read_range(int64_t first, int64_t count, struct range *range)
{
    if (first < 0 || first >= ENDLESS || count < -1 || count >= ENDLESS - first)
        return false;
    *range = (struct range){first, count < 0 ? ENDLESS : first + count};
    return true;
}

/* Call job_release() afterwards in any case. */
static int init_geometry(struct job *job, const struct client *client, const struct wire_job *request,
                         const struct plan_hold *plan, struct error *error)
{
    struct extent extent = {.length = request->length < 0 ? ENDLESS : request->length,
                            .records = request->records};
    if (request->length < -1 || request->length >= ENDLESS || request->records < 1 ||
        !read_range(request->input_first, request->input_count, &extent.input) ||
        !read_range(request->output_first, request->output_count, &extent.output))
        return error_set(error, -EINVAL, "a length, index or count of the job is negative, or past 2^62");
    return job_init(job, plan->cached->plan, extent, make_policy(client->daemon, request->is_live), error);
}

static int64_t known(int64_t count, bool is_known)
{
    return is_known ? count : -1;
}

int jobs_handle_measure(struct client *client, struct wire_message *message, struct error *error)
{
    struct wire_job request;
    struct job job = {0};
    wire_read_body(message, &request, sizeof request);
    request.input_first = 0;
    request.input_count = -1;
    struct plan_hold *plan = plan_hold_find(client, request.plan, error);
    int status = plan ? init_geometry(&job, client, &request, plan, error) : error->code;
    if (status == 0) {
        struct job_sizes sizes = job_measure(&job);
        bool is_bounded = request.length >= 0 || request.output_count >= 0;
        struct wire_sizes body = {known(job.slice.lengths[job.slice.count], request.length >= 0),
                                  known(range_count(job.segments[job.segment_count - 1].out), is_bounded),
                                  sizes.input.first,
                                  known(range_count(sizes.input), is_bounded && sizes.input.end < ENDLESS),
                                  sizes.least_input_ring,
                                  sizes.least_output_ring,
                                  sizes.best_input_ring,
                                  sizes.best_output_ring};
        channel_send(client->channel,
                     &(struct wire_message){.type = WIRE_REPLY, .id = message->id, WIRE_BODY(body)});
    }
    job_release(&job);
    plan_hold_release(client->daemon, plan);
    return status;
}

static int read_region(struct client *client, struct wire_region region, const char *name,
                       struct buffer **buffer, struct ring *ring, struct error *error)
{
    if (!(*buffer = buffer_find(client, region.buffer, error)))
        return error->code;
    uint64_t size = (uint64_t)(*buffer)->shared.bytes;
    if (region.offset > size || region.bytes > size - region.offset)
        return error_set(error, -ERANGE, "the %s region ends past its %" PRIu64 "-byte buffer", name, size);
    *ring = (struct ring){(*buffer)->shared.id, (int64_t)region.offset, (int64_t)region.bytes, 0, 0, 0};
    return 0;
}

/* Of a batch's regions, only what the job fills counts. */
static bool overlaps(const struct client_job *job)
{
    const struct job *geometry = &job->sched.job;
    const struct ring *in = geometry->rings, *out = &geometry->rings[geometry->segment_count];
    return job->input->file == job->output->file && !job_is_complete(geometry) &&
           range_count(geometry->segments->in) > 0 &&
           in->offset < out->offset + out->capacity * out->item_bytes &&
           out->offset < in->offset + in->capacity * in->item_bytes;
}

static int prepare(struct client_job *job, const struct wire_job *request, struct error *error)
{
    struct client *client = job->client;
    struct job *geometry = &job->sched.job;
    struct ring input = {0}, output = {0};
    if (client->daemon->draining)
        return error_set(error, -ESHUTDOWN, "the daemon is shutting down");
    if (!(job->plan = plan_hold_find(client, request->plan, error)) ||
        read_region(client, request->input, "input", &job->input, &input, error) < 0 ||
        read_region(client, request->output, "output", &job->output, &output, error) < 0 ||
        init_geometry(geometry, client, request, job->plan, error) < 0 ||
        job_attach(geometry, input, output, job->is_stream, error) < 0)
        return error->code;
    if (overlaps(job))
        return error_set(error, -EINVAL, "the input and output regions overlap");
    if (geometry->scratch_bytes) {
        if (!(job->scratch = buffer_for_scratch(client, geometry->scratch_bytes, error)))
            return error->code;
        job_attach_scratch(geometry, job->scratch->shared.id);
    }
    job->sched.preferred_workers = job->input->shared.workers;
    return client_name_object(&client->jobs, &job->id, error);
}

static void destroy(struct daemon *daemon, struct client_job *job)
{
    job_release(&job->sched.job);
    buffer_release(daemon, job->input);
    buffer_release(daemon, job->output);
    buffer_release(daemon, job->scratch);
    plan_hold_release(daemon, job->plan);
    quota_give(&daemon->quota, job->user, RESOURCE_JOBS, 1);
    free(job->failure);
    free(job);
}

static void send_done(struct client *client, uint64_t id, struct wire_done done, const char *text)
{
    channel_send(client->channel, &(struct wire_message){.type = WIRE_DONE,
                                                         .id = id,
                                                         WIRE_BODY(done),
                                                         .tail = text,
                                                         .tail_bytes = text ? strlen(text) : 0});
}

static int start(struct client *client, const struct wire_message *message, struct error *error)
{
    struct daemon *daemon = client->daemon;
    struct wire_job request;
    wire_read_body(message, &request, sizeof request);
    struct client_job *job = malloc(sizeof *job);
    if (!job)
        return daemon_out_of_memory(error);
    if (quota_take(&daemon->quota, client->user, RESOURCE_JOBS, 1, error) < 0) {
        free(job);
        return error->code;
    }
    *job = (struct client_job){.id = message->id,
                               .client = client,
                               .user = client->user,
                               .is_stream = request.is_stream,
                               .started_ns = clock_now_ns(),
                               .told = {-1, 0}};
    if (prepare(job, &request, error) < 0) {
        destroy(daemon, job);
        return error->code;
    }
    client->job_count++;
    list_init(&job->link);
    list_move_last(&daemon->jobs, &job->link);
    scheduler_add(&daemon->scheduler, &job->sched, &client->user->sched);
    return 0;
}

int jobs_handle_start(struct client *client, struct wire_message *message, struct error *error)
{
    if (id_map_find(&client->jobs, message->id))
        return error_set(error, -EEXIST, "the id is already in use");
    if (start(client, message, error) < 0) {
        client->daemon->outcomes[OUTCOME_REFUSED]++;
        send_done(client, message->id, (struct wire_done){.status = error->code}, error->text);
    }
    return 0;
}

/* ---- Running ---- */

static void record_failure(struct client_job *job, const struct error *error)
{
    job->outcome.status = error->code;
    job->failure = strdup(error->text);
}

/* The first failure is the one that the client hears. */
static void fail(struct daemon *daemon, struct client_job *job, const struct error *error)
{
    if (job->sched.stopped || job_is_complete(&job->sched.job))
        return;
    record_failure(job, error);
    scheduler_stop(&daemon->scheduler, &job->sched);
}

static void cancel(struct daemon *daemon, struct client_job *job)
{
    static const struct error cancelled = {-ECANCELED, "the job was cancelled"};
    fail(daemon, job, &cancelled);
}

/* NULL is no error: the job's DONE may be on its way. */
static struct client_job *find(struct client *client, uint64_t id)
{
    uint64_t *found = id_map_find(&client->jobs, id);
    return found ? CONTAINER_OF(found, struct client_job, id) : NULL;
}

int jobs_handle_feed(struct client *client, struct wire_message *message, struct error *error)
{
    struct client_job *job = find(client, message->id);
    struct wire_feed feed;
    if (!job || job->sched.stopped)
        return 0;
    if (!job->is_stream)
        return error_set(error, -EINVAL, "only a stream can be fed");
    wire_read_body(message, &feed, sizeof feed);
    if (job_feed(&job->sched.job, feed.input_valid, feed.output_consumed, feed.finished, error) < 0)
        fail(client->daemon, job, error);
    scheduler_wake(&client->daemon->scheduler, &job->sched);
    return 0;
}

int jobs_handle_cancel(struct client *client, struct wire_message *message, struct error *error)
{
    (void)error;
    struct client_job *job = find(client, message->id);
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
        fail(daemon, CONTAINER_OF(link, struct client_job, link), error);
}

static enum priority priority_of(const struct client_job *job)
{
    return job->sched.job.policy.is_live ? PRIORITY_LIVE : PRIORITY_BATCH;
}

void jobs_on_shard(void *data, struct sched_task *task, const struct worker_done *done,
                   const struct error *failure)
{
    struct daemon *daemon = data;
    struct client_job *job = job_of(task->job);
    if (failure) {
        fail(daemon, job, failure);
        return;
    }
    job->outcome.clipped += done->clipped;
    job->outcome.non_finite += done->non_finite;
    job->outcome.underflow |= done->underflow;
    histogram_add(&daemon->shard_latency[priority_of(job)], clock_now_ns() - task->sent_ns);
}

/* ---- Ending ---- */

/* Success, failure, cancellation and disconnection all end here. */
static void end(struct daemon *daemon, struct client_job *job)
{
    if (job->sched.poisoned) {
        struct error error;
        error_format(&error, -EIO,
                     "a shard of this job took down its worker %d times in a row; the daemon's log says how",
                     MOST_STRIKES);
        record_failure(job, &error);
    }
    int status = job->outcome.status;
    job->outcome.items = status < 0 ? job->told.output_valid : job_output_valid(&job->sched.job);
    daemon->outcomes[status == 0            ? OUTCOME_DONE
                     : status == -ECANCELED ? OUTCOME_CANCELLED
                                            : OUTCOME_FAILED]++;
    if (status == 0 && !job->is_stream)
        histogram_add(&daemon->batch_latency[priority_of(job)], clock_now_ns() - job->started_ns);
    if (status < 0 && status != -ECANCELED)
        log_line(LOG_NOTICE, "a job of uid %d failed: %s", (int)job->user->id,
                 job->failure ? job->failure : "");
    if (job->client) {
        send_done(job->client, job->id, job->outcome, job->failure);
        id_map_remove(&job->client->jobs, job->id);
        job->client->job_count--;
    }
    list_remove(&job->link);
    destroy(daemon, job);
}

static void tell_progress(struct client_job *job)
{
    struct wire_progress now = {ring_free(job->sched.job.rings), job_output_valid(&job->sched.job)};
    if (!job->is_stream || job->sched.stopped || !job->client ||
        (now.input_free == job->told.input_free && now.output_valid == job->told.output_valid))
        return;
    job->told = now;
    channel_send(job->client->channel,
                 &(struct wire_message){.type = WIRE_PROGRESS, .id = job->id, WIRE_BODY(now)});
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

void jobs_advance(struct daemon *daemon)
{
    int64_t now_ns = clock_now_ns();
    fail_if_no_device(daemon);
    for (struct sched_task *task; (task = scheduler_next(&daemon->scheduler, now_ns));) {
        struct client_job *job = job_of(task->job);
        struct shared *needs[] = {&job->plan->cached->shared, &job->input->shared, &job->output->shared,
                                  job->scratch ? &job->scratch->shared : NULL};
        task->shard.order.plan = needs[0]->id;
        pool_send(&daemon->pool, task, needs, ARRAY_LENGTH(needs));
    }
    for (struct sched_job *sched; (sched = scheduler_take_changed(&daemon->scheduler));) {
        if (scheduler_job_is_over(sched))
            end(daemon, job_of(sched));
        else
            tell_progress(job_of(sched));
    }
}
