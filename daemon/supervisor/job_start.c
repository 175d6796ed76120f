/* From a client's request to a running job, or to its measures. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "daemon/supervisor/client_job.h"
#include "daemon/supervisor/gpus.h"
#include "daemon/supervisor/job_wire.h"
#include "daemon/supervisor/jobs.h"
#include "daemon/supervisor/listeners.h"
#include "daemon/supervisor/policy.h"

/* ---- Measuring ---- */

static int measure(struct client *client, uint64_t id, const struct decoded_job *request,
                   struct plan_hold *hold, struct error *error)
{
    const struct plan *plan = hold->cached->plan;
    struct extent extent;
    struct job job;
    struct measured_job measured;
    if (job_wire_extent(request, plan, &extent, error) < 0)
        return error->code;
    hold->measured_shard_bytes = client->daemon->config->shard_bytes;
    struct shard_policy policy =
        policy_make(client->daemon, hold->measured_shard_bytes, request->body.is_live);
    int status = job_init(&job, plan, &extent, policy, error);
    if (status == 0) {
        job_wire_measure(&job, request, &measured);
        channel_send(client->channel,
                     &(struct wire_message){.type = WIRE_REPLY,
                                            .id = id,
                                            CLIENT_BODY(client, measured.body, port_bytes),
                                            .tail = measured.further,
                                            .tail_bytes = measured.further_count * sizeof *measured.further});
    }
    job_release(&job);
    return status;
}

int jobs_handle_measure(struct client *client, struct wire_message *message, struct error *error)
{
    struct decoded_job request;
    if (job_wire_decode(message, &request, error) < 0)
        return error->code;
    for (int i = 0; i < request.input_count; i++)
        request.inputs[i] = (struct wire_job_port){.length = request.inputs[i].length, .count = -1};
    struct plan_hold *plan = plan_hold_find(client, request.body.plan, error);
    int status = plan ? measure(client, message->id, &request, plan, error) : error->code;
    plan_hold_release(client->daemon, plan);
    return status;
}

/* ---- Starting ---- */

/* What a job is to do, and where. */
struct placement {
    struct extent extent;
    struct region inputs[MOST_PORTS], outputs[MOST_PORTS];
};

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
        regions[i] = (struct region){buffer->shared.id, (int64_t)region.offset, (int64_t)region.bytes,
                                     buffer->shared.gpu != ANY_DEVICE};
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
static int refuse_overlaps(const struct client_job *job, const struct job *geometry, struct error *error)
{
    int inputs = geometry->plan->graph.input_count;
    for (int output = inputs; output < job->buffer_count; output++) {
        for (int other = 0; other < output; other++) {
            const struct ring *a = ring_of(geometry, output), *b = ring_of(geometry, other);
            if (buffers_are_one(job->buffers[output], job->buffers[other]) && range_count(a->range) > 0 &&
                range_count(b->range) > 0 && a->offset < b->offset + ring_bytes(b) &&
                b->offset < a->offset + ring_bytes(a))
                return error_set(error, -EINVAL, "%s regions overlap",
                                 other < inputs ? "the input and output" : "two output");
        }
    }
    return 0;
}

static int place(struct client_job *job, const struct decoded_job *request, const struct plan *plan,
                 struct placement *placement, struct error *error)
{
    if (job_wire_extent(request, plan, &placement->extent, error) < 0)
        return error->code;
    int status =
        *request->body.listening.source
            ? listener_join(job, &request->body, plan, placement->inputs, &placement->extent, error)
            : read_regions(job, request->inputs, request->input_count, "input", placement->inputs, error);
    return status < 0 ? status
                      : read_regions(job, request->outputs, request->output_count, "output",
                                     placement->outputs, error);
}

/* A job runs where its buffers are. */
static int choose_gpu(struct client_job *job, struct error *error)
{
    for (int i = 0; i < job->buffer_count; i++) {
        int gpu = job->buffers[i]->shared.gpu;
        if (job->gpu == ANY_DEVICE)
            job->gpu = gpu;
        if (gpu != ANY_DEVICE && gpu != job->gpu)
            return error_set(error, -EINVAL,
                             "the job has memory on two different GPUs; it can run on only one");
    }
    return gpus_check_working(&job->client->daemon->pool, job->gpu, error);
}

static struct shard_policy policy_for(const struct client_job *job, const struct decoded_job *request,
                                      int64_t shard_bytes)
{
    struct shard_policy policy = policy_make(job->client->daemon, shard_bytes, request->body.is_live);
    policy.is_paced |= job->listener.source != NULL;
    /* A longer sum is then done in steps, and need not fit the ring. */
    if (job->listener.source)
        policy.bytes = clamp64(source_kept_bytes(job->listener.source) / 2, 1, policy.bytes);
    return policy;
}

/* The first way, with long sums, is the fastest. The last is how the plan was last measured, so the rings
 * that the client chose then always fit it, even if a reload has changed shard_size since. */
static int lay_out(struct job_epoch *epoch, const struct decoded_job *request,
                   const struct placement *placement, struct error *error)
{
    const struct client_job *job = epoch->job;
    struct job *geometry = &epoch->epoch.sched.job;
    int64_t measured = epoch->plan->measured_shard_bytes;
    struct shard_policy usual = policy_for(job, request, job->client->daemon->config->shard_bytes);
    struct shard_policy ways[] = {usual, usual, measured ? policy_for(job, request, measured) : usual};
    ways[0].sum_bytes = job->listener.source ? 0 : policy_sum_bytes(job->client->daemon, request);
    bool is_batch = !job->is_stream && !job->listener.source;
    if (is_batch && last_batch_repeat(&epoch->plan->last_batch, geometry, &placement->extent, ways[0],
                                      placement->inputs, placement->outputs))
        return 0;
    int status = -ERANGE;
    for (size_t way = 0; way < ARRAY_LENGTH(ways) && status == -ERANGE; way++) {
        job_release(geometry);
        status = job_init(geometry, epoch->plan->cached->plan, &placement->extent, ways[way], error);
        if (status == 0 && job->listener.source)
            status = listener_check_reach(job, geometry, error);
        if (status == 0)
            status = job_attach(geometry, placement->inputs, placement->outputs, job->is_stream, error);
    }
    if (status == 0 && is_batch)
        last_batch_keep(&epoch->plan->last_batch, geometry, &placement->extent);
    return status;
}

static int start_first_epoch(struct client_job *job, const struct decoded_job *request, struct error *error)
{
    struct client *client = job->client;
    struct placement placement;
    struct plan_hold *plan = plan_hold_find(client, request->body.plan, error);
    struct job_epoch *epoch = plan ? job_epoch_create(job, plan, error) : NULL;
    plan_hold_release(client->daemon, plan);
    if (!epoch || place(job, request, epoch->plan->cached->plan, &placement, error) < 0 ||
        choose_gpu(job, error) < 0 || lay_out(epoch, request, &placement, error) < 0 ||
        refuse_overlaps(job, &epoch->epoch.sched.job, error) < 0 || job_epoch_add_scratch(epoch, error) < 0 ||
        client_name_object(&client->jobs, &job->id, error) < 0) {
        job_epoch_destroy(client->daemon, epoch);
        return error->code;
    }
    job_epoch_start(client->daemon, epoch);
    return 0;
}

static int start(struct client *client, const struct wire_message *message, struct error *error)
{
    struct daemon *daemon = client->daemon;
    struct decoded_job request;
    if (job_wire_decode(message, &request, error) < 0)
        return error->code;
    if (daemon->draining)
        return error_set(error, -ESHUTDOWN, "the daemon is shutting down");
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
    epochs_init(&job->epochs);
    if (start_first_epoch(job, &request, error) < 0) {
        jobs_destroy(daemon, job);
        return error->code;
    }
    client->job_count++;
    list_init(&job->link);
    list_move_last(&daemon->jobs, &job->link);
    if (job->listener.source)
        listener_follow(daemon, job);
    return 0;
}

int jobs_handle_start(struct client *client, struct wire_message *message, struct error *error)
{
    if (id_map_find(&client->jobs, message->id))
        return error_set(error, -EEXIST, "the id is already in use");
    if (start(client, message, error) < 0) {
        client->daemon->outcomes[OUTCOME_REFUSED]++;
        jobs_send_done(client, message->id, (struct wire_done){.status = error->code}, error->text);
    }
    return 0;
}
