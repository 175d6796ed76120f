#include "daemon/supervisor/jobs.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "daemon/schedule/flow.h"
#include "daemon/supervisor/buffers.h"
#include "daemon/supervisor/job_wire.h"
#include "daemon/supervisor/log.h"
#include "daemon/supervisor/plans.h"
#include "daemon/supervisor/policy.h"

struct client_job {
    uint64_t id;
    struct list link;
    struct client *client; /* NULL once it has gone */
    struct user *user;
    struct sched_job sched;
    struct plan_hold *plan;
    struct buffer
        *buffers[2 * MOST_PORTS + 1]; /* of its inputs, of its outputs, and perhaps its scratch memory */
    int buffer_count;
    bool is_stream;
    int64_t started_ns;
    struct wire_progress told[MOST_PORTS];
    struct wire_done outcome;
    bool has_non_finite;
    char *failure; /* the text of outcome.status */
};

static struct client_job *job_of(struct sched_job *sched)
{
    return CONTAINER_OF(sched, struct client_job, sched);
}

/* ---- Starting ---- */

/* Call job_release() afterwards in any case. */
static int init_geometry(struct job *job, const struct client *client, const struct decoded_job *request,
                         const struct plan_hold *hold, int64_t sum_bytes, struct error *error)
{
    const struct plan *plan = hold->cached->plan;
    struct extent extent;
    if (job_wire_extent(request, plan, &extent, error) < 0)
        return error->code;
    struct shard_policy policy = policy_make(client->daemon, request->body.is_live);
    policy.sum_bytes = sum_bytes;
    return job_init(job, plan, &extent, policy, error);
}

int jobs_handle_measure(struct client *client, struct wire_message *message, struct error *error)
{
    struct decoded_job request;
    struct job job = {0};
    if (job_wire_decode(message, &request, error) < 0)
        return error->code;
    for (int i = 0; i < request.input_count; i++)
        request.inputs[i] = (struct wire_job_port){.length = request.inputs[i].length, .count = -1};
    struct plan_hold *plan = plan_hold_find(client, request.body.plan, error);
    int status = plan ? init_geometry(&job, client, &request, plan, 0, error) : error->code;
    if (status == 0) {
        struct measured_job measured;
        job_wire_measure(&job, &request, &measured);
        channel_send(client->channel,
                     &(struct wire_message){.type = WIRE_REPLY,
                                            .id = message->id,
                                            CLIENT_BODY(client, measured.body, port_bytes),
                                            .tail = measured.further,
                                            .tail_bytes = measured.further_count * sizeof *measured.further});
    }
    job_release(&job);
    plan_hold_release(client->daemon, plan);
    return status;
}

/* Adds the ports' buffers to the job's. */
static int read_regions(struct client_job *job, const struct wire_job_port *ports, int count,
                        const char *name, struct region *regions, struct error *error)
{
    for (int i = 0; i < count; i++) {
        struct wire_region region = ports[i].region;
        struct buffer *buffer = buffer_find(job->client, region.buffer, error);
        if (!buffer)
            return error->code;
        job->buffers[job->buffer_count++] = buffer;
        if (buffer->is_unsafe)
            return error_set(error, -EIO, "a hung worker may still write to the %s's buffer; use a new one",
                             name);
        uint64_t size = (uint64_t)buffer->shared.bytes;
        if (region.offset > size || region.bytes > size - region.offset)
            return error_set(error, -ERANGE, "the %s region ends past its %" PRIu64 "-byte buffer", name,
                             size);
        regions[i] = (struct region){buffer->shared.id, (int64_t)region.offset, (int64_t)region.bytes};
    }
    return 0;
}

/* Ports count through the inputs and then the outputs, as the job's buffers do. */
static const struct ring *ring_of(const struct job *geometry, int port)
{
    int inputs = geometry->plan->graph.input_count;
    return port < inputs ? &geometry->rings[port] : job_output_ring(geometry, port - inputs);
}

/* Inputs may share memory. Of a batch's regions, only what the job fills counts. */
static int refuse_overlaps(const struct client_job *job, struct error *error)
{
    const struct job *geometry = &job->sched.job;
    int inputs = geometry->plan->graph.input_count;
    for (int output = inputs; output < job->buffer_count; output++) {
        for (int other = 0; other < output; other++) {
            const struct ring *a = ring_of(geometry, output), *b = ring_of(geometry, other);
            if (job->buffers[output]->file == job->buffers[other]->file && range_count(a->range) > 0 &&
                range_count(b->range) > 0 && a->offset < b->offset + ring_bytes(b) &&
                b->offset < a->offset + ring_bytes(a))
                return error_set(error, -EINVAL, "%s regions overlap",
                                 other < inputs ? "the input and output" : "two output");
        }
    }
    return 0;
}

static int add_scratch(struct client_job *job, struct error *error)
{
    struct buffer *scratch = buffer_for_scratch(job->client, job->sched.job.scratch_bytes, error);
    if (!scratch)
        return error->code;
    job->buffers[job->buffer_count++] = scratch;
    job_attach_scratch(&job->sched.job, scratch->shared.id);
    return 0;
}

/* A stream that has the rings that were measured for it always fits them in the second way. */
static int lay_out(struct client_job *job, const struct decoded_job *request, const struct region *inputs,
                   const struct region *outputs, struct error *error)
{
    struct job *geometry = &job->sched.job;
    const int64_t sum_bytes[] = {policy_sum_bytes(job->client->daemon, request), 0};
    int status = -ERANGE;
    for (size_t way = 0; way < ARRAY_LENGTH(sum_bytes) && status == -ERANGE; way++) {
        job_release(geometry);
        status = init_geometry(geometry, job->client, request, job->plan, sum_bytes[way], error);
        if (status == 0)
            status = job_attach(geometry, inputs, outputs, job->is_stream, error);
    }
    return status;
}

static int prepare(struct client_job *job, const struct decoded_job *request, struct error *error)
{
    struct client *client = job->client;
    struct job *geometry = &job->sched.job;
    struct region inputs[MOST_PORTS], outputs[MOST_PORTS];
    if (client->daemon->draining)
        return error_set(error, -ESHUTDOWN, "the daemon is shutting down");
    if (!(job->plan = plan_hold_find(client, request->body.plan, error)) ||
        read_regions(job, request->inputs, request->input_count, "input", inputs, error) < 0 ||
        read_regions(job, request->outputs, request->output_count, "output", outputs, error) < 0 ||
        lay_out(job, request, inputs, outputs, error) < 0 || refuse_overlaps(job, error) < 0 ||
        (geometry->scratch_bytes && add_scratch(job, error) < 0))
        return error->code;
    job->sched.preferred_workers = job->buffers[0]->shared.workers;
    return client_name_object(&client->jobs, &job->id, error);
}

static void destroy(struct daemon *daemon, struct client_job *job)
{
    job_release(&job->sched.job);
    for (int i = 0; i < job->buffer_count; i++)
        buffer_release(daemon, job->buffers[i]);
    plan_hold_release(daemon, job->plan);
    quota_give(&daemon->quota, job->user, RESOURCE_JOBS, 1);
    free(job->failure);
    free(job);
}

static void send_done(struct client *client, uint64_t id, struct wire_done done, const char *text)
{
    channel_send(client->channel, &(struct wire_message){.type = WIRE_DONE,
                                                         .id = id,
                                                         CLIENT_BODY(client, done, unequal_inputs),
                                                         .tail = text,
                                                         .tail_bytes = text ? strlen(text) : 0});
}

static int start(struct client *client, const struct wire_message *message, struct error *error)
{
    struct daemon *daemon = client->daemon;
    struct decoded_job request;
    if (job_wire_decode(message, &request, error) < 0)
        return error->code;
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
                               .is_stream = request.body.is_stream,
                               .started_ns = clock_now_ns(),
                               .told = {{.input_free = -1}}};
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
    free(job->failure);
    job->failure = strdup(error->text);
}

/* The first failure is the one that the client hears. */
static void fail(struct daemon *daemon, struct client_job *job, const struct error *error)
{
    if (job->sched.stopped || job_is_complete(&job->sched.job))
        return;
    record_failure(job, error);
    scheduler_stop(&daemon->scheduler, &job->sched);
    pool_cancel(&daemon->pool, &job->sched);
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

static int feed_port(struct job *geometry, const struct wire_feed *feed, struct error *error)
{
    const struct graph *graph = &geometry->plan->graph;
    bool has_input = feed->port < (uint64_t)graph->input_count,
         has_output = feed->port < (uint64_t)graph->output_count;
    if (!has_input && !has_output)
        return error_set(error, -ERANGE, "the stream has no port %" PRIu64, feed->port);
    if (has_output && job_consume_output(geometry, (int)feed->port, feed->output_consumed, error) < 0)
        return error->code;
    return has_input ? job_feed_input(geometry, (int)feed->port, feed->input_valid, feed->finished, error)
                     : 0;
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
    if (feed_port(&job->sched.job, &feed, error) < 0)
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

/* A client takes a cancelled job to have let go of its buffers, so this outweighs an earlier failure. */
static void abandon_buffers(struct client_job *job, const struct error *failure)
{
    for (int i = job->sched.job.plan->graph.input_count; i < job->buffer_count; i++)
        job->buffers[i]->is_unsafe = true;
    record_failure(job, failure);
}

void jobs_on_shard(void *data, struct sched_task *task, const struct worker_done *done,
                   const struct error *failure)
{
    struct daemon *daemon = data;
    struct client_job *job = job_of(task->job);
    assert(done || failure);
    if (!done)
        abandon_buffers(job, failure);
    if (failure) {
        fail(daemon, job, failure);
        return;
    }
    job->outcome.clipped += done->clipped;
    job->outcome.non_finite += done->non_finite;
    job->has_non_finite |= done->non_finite_again > 0;
    job->outcome.underflow |= done->underflow;
    job->outcome.overflow |= done->overflow;
    histogram_add(&daemon->shard_latency[priority_of(job)], clock_now_ns() - task->sent_ns);
}

static void tell_progress(struct client_job *job, int first_port)
{
    const struct job *geometry = &job->sched.job;
    const struct graph *graph = &geometry->plan->graph;
    if (!job->is_stream || job->sched.stopped || !job->client)
        return;
    for (int port = first_port; port < max64(graph->input_count, graph->output_count); port++) {
        struct wire_progress now = {port < graph->input_count ? ring_free(&geometry->rings[port]) : 0,
                                    port < graph->output_count ? job_output_ring(geometry, port)->valid : 0,
                                    (uint64_t)port};
        if (now.input_free == job->told[port].input_free && now.output_valid == job->told[port].output_valid)
            continue;
        job->told[port] = now;
        channel_send(job->client->channel, &(struct wire_message){.type = WIRE_PROGRESS,
                                                                  .id = job->id,
                                                                  CLIENT_BODY(job->client, now, port)});
    }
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
    job->outcome.items = status < 0 ? job->told->output_valid : job_output_ring(&job->sched.job, 0)->valid;
    job->outcome.unequal_inputs = job_has_unequal_inputs(&job->sched.job);
    /* One branch may pass over what another reads only later, and so leave it uncounted. */
    job->outcome.non_finite = max64(job->outcome.non_finite, job->has_non_finite);
    /* Infinite input makes infinite products too, and has a warning of its own. */
    job->outcome.overflow &= job->outcome.non_finite == 0;
    tell_progress(job, 1);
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
        struct shared *needs[1 + ARRAY_LENGTH(job->buffers)] = {&job->plan->cached->shared};
        for (int i = 0; i < job->buffer_count; i++)
            needs[1 + i] = &job->buffers[i]->shared;
        task->shard.order.plan = needs[0]->id;
        pool_send(&daemon->pool, task, needs, 1 + job->buffer_count);
    }
    for (struct sched_job *sched; (sched = scheduler_take_changed(&daemon->scheduler));) {
        if (scheduler_job_is_over(sched))
            end(daemon, job_of(sched));
        else
            tell_progress(job_of(sched), 0);
    }
}
