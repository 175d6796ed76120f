#include "client/lib/job.h"

#include <stdio.h>

static bool is_foreign(const struct gpudsp_region *region, const gpudsp_plan *plan)
{
    return region->buffer && region->buffer->client != plan->client;
}

int job_read(struct gpudsp_job *job, const struct gpudsp_job *given)
{
    if (sized_read(job, sizeof *job, given, "gpudsp_job") < 0)
        return last_error.code;
    if (!job->plan)
        return fail(-EINVAL, "the job has no plan");
    if (job->priority != GPUDSP_BATCH && job->priority != GPUDSP_LIVE)
        return fail(-EINVAL, "the job's priority is neither GPUDSP_BATCH nor GPUDSP_LIVE");
    if (is_foreign(&job->input, job->plan) || is_foreign(&job->output, job->plan))
        return fail(-EINVAL, "the job's plan and buffers belong to different clients");
    return 0;
}

static struct wire_region encode_region(struct gpudsp_region region)
{
    if (!region.buffer)
        return (struct wire_region){0};
    size_t rest = region.offset < region.buffer->bytes ? region.buffer->bytes - region.offset : 0;
    return (struct wire_region){region.buffer->id, region.offset, region.bytes ? region.bytes : rest};
}

struct wire_job job_encode(const struct gpudsp_job *job)
{
    return (struct wire_job){.plan = job->plan->id,
                             .length = job->length,
                             .records = job->records ? job->records : 1,
                             .input_first = job->input_first,
                             .input_count = job->input_count ? job->input_count : -1,
                             .output_first = job->output_first,
                             .output_count = job->output_count ? job->output_count : -1,
                             .input = encode_region(job->input),
                             .output = encode_region(job->output),
                             .is_live = job->priority == GPUDSP_LIVE};
}

int gpudsp_measure(const struct gpudsp_job *given, struct gpudsp_sizes *result)
{
    struct gpudsp_job job;
    if (job_read(&job, given) < 0)
        return last_error.code;
    gpudsp_client *client = job.plan->client;
    struct wire_job body = job_encode(&job);
    struct wire_sizes wire = {0};
    struct wire_message request = {.type = WIRE_MEASURE, .id = ++client->last_id, WIRE_BODY(body)};
    int status = client_call(client, &request, &(struct reply){WIRE_BODY(wire)});
    struct gpudsp_sizes sizes = {.output_length = wire.output_length,
                                 .output_count = wire.output_count,
                                 .input_first = wire.input_first,
                                 .input_count = wire.input_count,
                                 .least_input_ring = (size_t)wire.least_input_ring,
                                 .least_output_ring = (size_t)wire.least_output_ring,
                                 .best_input_ring = (size_t)wire.best_input_ring,
                                 .best_output_ring = (size_t)wire.best_output_ring};
    return status < 0 ? status : sized_write(result, &sizes, sizeof sizes, "gpudsp_sizes");
}

int job_register(gpudsp_client *client, struct job *job, uint64_t tag)
{
    job->id = ++client->last_id;
    job->result.tag = tag;
    list_init(&job->link);
    return id_map_add(&client->running, &job->id) < 0 ? fail_no_memory() : 0;
}

static void announce(gpudsp_client *client, struct job *job)
{
    list_move_last(&client->news, &job->link);
    client_signal_news(client);
}

static void end(gpudsp_client *client, struct job *job, int status, const char *text, size_t text_bytes)
{
    job->done = true;
    job->result.status = status;
    snprintf(job->result.message, sizeof job->result.message, "%.*s", (int)text_bytes, text);
    id_map_remove(&client->running, job->id);
    announce(client, job);
}

void job_receive(gpudsp_client *client, const struct wire_message *message)
{
    uint64_t *id = id_map_find(&client->running, message->id);
    if (!id)
        return;
    struct job *job = CONTAINER_OF(id, struct job, id);
    if (message->type == WIRE_PROGRESS) {
        job->started = true;
        wire_read_body(message, &job->progress, sizeof job->progress);
        announce(client, job);
        return;
    }
    struct wire_done done;
    wire_read_body(message, &done, sizeof done);
    job->progress.output_valid = job->result.items = done.items;
    job->result.clipped = done.clipped;
    job->result.non_finite = done.non_finite;
    job->result.underflow = done.underflow != 0;
    end(client, job, done.status, message->tail, message->tail_bytes);
}

void job_fail_all(gpudsp_client *client)
{
    for (uint64_t *id; (id = id_map_any(&client->running));)
        end(client, CONTAINER_OF(id, struct job, id), client->broken.code, client->broken.text,
            ERROR_TEXT_BYTES);
}
