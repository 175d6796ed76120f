#include <inttypes.h>
#include <stdlib.h>

#include "client/lib/job.h"

/* Makes the region's buffer if it has none. The daemon checks the bounds before anything is touched. */
static int open_ring(gpudsp_client *client, struct gpudsp_region *region, size_t best_bytes,
                     size_t item_bytes, struct ring *ring)
{
    if (!region->buffer) {
        if (gpudsp_buffer_create(client, region->bytes ? region->bytes : best_bytes, &ring->own) < 0)
            return last_error.code;
        *region = (struct gpudsp_region){.buffer = ring->own};
    }
    size_t offset = region->offset < region->buffer->bytes ? region->offset : region->buffer->bytes;
    ring->data = (char *)region->buffer->data + offset;
    ring->item_bytes = item_bytes;
    ring->capacity = (int64_t)((region->bytes ? region->bytes : region->buffer->bytes - offset) / item_bytes);
    return 0;
}

static int report(const gpudsp_stream *stream)
{
    const struct gpudsp_result *result = &stream->job.result;
    return result->status < 0 ? fail(result->status, "%s", result->message) : 0;
}

static int start(gpudsp_stream *stream, struct gpudsp_job *job)
{
    gpudsp_client *client = stream->client;
    const struct gpudsp_plan_info *info = &job->plan->info;
    struct gpudsp_sizes sizes = {.size = sizeof sizes};
    if (((!job->input.buffer || !job->output.buffer) && gpudsp_measure(job, &sizes) < 0) ||
        open_ring(client, &job->input, sizes.best_input_ring, info->input_item_bytes, &stream->input) < 0 ||
        open_ring(client, &job->output, sizes.best_output_ring, info->output_item_bytes, &stream->output) <
            0 ||
        client_flush(client) < 0 || job_register(client, &stream->job, job->tag) < 0)
        return last_error.code;

    struct wire_job body = job_encode(job);
    body.is_stream = 1;
    stream->job.done = false;
    client_send(client,
                &(struct wire_message){.type = WIRE_JOB_START, .id = stream->job.id, WIRE_BODY(body)});
    while (!stream->job.started && !stream->job.done)
        client_receive(client, INT64_MAX);
    return report(stream);
}

int gpudsp_stream_open(const struct gpudsp_job *given, gpudsp_stream **result)
{
    struct gpudsp_job job;
    *result = NULL;
    if (job_read(&job, given) < 0)
        return last_error.code;
    job.size = sizeof job;
    gpudsp_stream *stream = calloc(1, sizeof *stream);
    if (!stream)
        return fail_no_memory();
    stream->client = job.plan->client;
    stream->job.is_stream = stream->job.done = true;
    list_init(&stream->job.link);
    list_init(&stream->link);
    list_move_last(&stream->client->streams, &stream->link);
    int status = start(stream, &job);
    if (status < 0)
        gpudsp_stream_close(stream);
    else
        *result = stream;
    return status;
}

static void acknowledge(gpudsp_stream *stream)
{
    list_remove(&stream->job.link);
    client_signal_news(stream->client);
}

void gpudsp_stream_close(gpudsp_stream *stream)
{
    if (!stream)
        return;
    if (!stream->job.done)
        client_send(stream->client, &(struct wire_message){.type = WIRE_JOB_CANCEL, .id = stream->job.id});
    while (!stream->job.done)
        client_receive(stream->client, INT64_MAX);
    acknowledge(stream);
    gpudsp_buffer_destroy(stream->input.own);
    gpudsp_buffer_destroy(stream->output.own);
    list_remove(&stream->link);
    free(stream);
}

/* How many of `items` from `position` on lie before the ring's end. */
static int64_t contiguous(const struct ring *ring, int64_t position, int64_t items)
{
    return min64(items, ring->capacity - position % ring->capacity);
}

static char *address(const struct ring *ring, int64_t position)
{
    return ring->data + (size_t)(position % ring->capacity) * ring->item_bytes;
}

/* A job can end before its input does, if the rest fills no frame. That rest is taken and dropped. */
static int64_t writable(const gpudsp_stream *stream)
{
    int64_t valid = stream->feed.input_valid,
            held = stream->job.done ? 0 : valid - stream->job.progress.input_free;
    return stream->feed.finished ? 0 : contiguous(&stream->input, valid, stream->input.capacity - held);
}

static int64_t readable(const gpudsp_stream *stream)
{
    int64_t consumed = stream->feed.output_consumed;
    return contiguous(&stream->output, consumed, stream->job.progress.output_valid - consumed);
}

/* Takes in whatever the daemon has sent, if `look` finds nothing without it. */
static int64_t look_twice(gpudsp_stream *stream, int64_t (*look)(const gpudsp_stream *))
{
    while (look(stream) == 0 && !stream->job.done && client_receive(stream->client, 0) == 0)
        continue;
    return report(stream) < 0 ? stream->job.result.status : look(stream);
}

int64_t gpudsp_stream_reserve(gpudsp_stream *stream, void **data)
{
    *data = address(&stream->input, stream->feed.input_valid);
    return look_twice(stream, writable);
}

int64_t gpudsp_stream_peek(gpudsp_stream *stream, const void **data)
{
    *data = address(&stream->output, stream->feed.output_consumed);
    return look_twice(stream, readable);
}

static int feed(gpudsp_stream *stream)
{
    if (!stream->job.done)
        client_send(
            stream->client,
            &(struct wire_message){.type = WIRE_JOB_FEED, .id = stream->job.id, WIRE_BODY(stream->feed)});
    return report(stream);
}

int gpudsp_stream_commit(gpudsp_stream *stream, int64_t items)
{
    if (items < 0 || items > writable(stream))
        return fail(-EINVAL, "%" PRId64 " items were committed, but only %" PRId64 " are reserved", items,
                    writable(stream));
    stream->feed.input_valid += items;
    return feed(stream);
}

int gpudsp_stream_finish(gpudsp_stream *stream)
{
    stream->feed.finished = 1;
    return feed(stream);
}

int gpudsp_stream_release(gpudsp_stream *stream, int64_t items)
{
    if (items < 0 || items > readable(stream))
        return fail(-EINVAL, "%" PRId64 " items were released, but only %" PRId64 " are there", items,
                    readable(stream));
    stream->feed.output_consumed += items;
    return feed(stream);
}

static int events_now(const gpudsp_stream *stream)
{
    bool has_output = readable(stream) > 0;
    return (writable(stream) > 0 ? GPUDSP_WRITABLE : 0) | (has_output ? GPUDSP_READABLE : 0) |
           (stream->job.done && !has_output ? GPUDSP_ENDED : 0);
}

int gpudsp_stream_wait(gpudsp_stream *stream, int events, int timeout_ms)
{
    int64_t deadline_ns = client_deadline(timeout_ms);
    int status = 0;
    events |= GPUDSP_ENDED;
    while (!stream->job.done && client_receive(stream->client, 0) == 0)
        continue;
    while (status == 0 && !stream->job.done && !(events_now(stream) & events))
        status = client_receive(stream->client, deadline_ns);
    acknowledge(stream);
    if (status == -EINTR)
        return fail(-EINTR, "interrupted");
    return report(stream) < 0 ? stream->job.result.status : events_now(stream) & events;
}

int gpudsp_stream_result(gpudsp_stream *stream, struct gpudsp_result *result)
{
    if (!stream->job.done)
        return fail(-EAGAIN, "the stream is still running");
    return sized_write(result, &stream->job.result, sizeof *result, "gpudsp_result");
}
