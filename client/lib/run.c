/* The one-call form: a stream that copies from and to the caller's memory. */
#include <inttypes.h>
#include <string.h>

#include "client/lib/client.h"

#define COPY_BYTES (4 * MIB) /* at a time, so that the devices start before the ring is full */

static int keep_ring(gpudsp_client *client, int which, size_t bytes, struct gpudsp_region *region)
{
    gpudsp_buffer **ring = &client->run_rings[which];
    if (!*ring || (*ring)->bytes < bytes) {
        gpudsp_buffer_destroy(*ring);
        if (gpudsp_buffer_create(client, bytes, ring) < 0)
            return last_error.code;
    }
    *region = (struct gpudsp_region){.buffer = *ring, .bytes = bytes};
    return 0;
}

static int copy_in(gpudsp_stream *stream, size_t item_bytes, const char **input, int64_t *left)
{
    void *to;
    int64_t items =
        min64(gpudsp_stream_reserve(stream, &to), min64(*left, COPY_BYTES / (int64_t)item_bytes + 1));
    if (items <= 0)
        return (int)items;
    memcpy(to, *input, (size_t)items * item_bytes);
    *input += (size_t)items * item_bytes;
    *left -= items;
    return gpudsp_stream_commit(stream, items);
}

static int copy_out(gpudsp_stream *stream, size_t item_bytes, char **output)
{
    const void *from;
    int64_t items = gpudsp_stream_peek(stream, &from);
    if (items <= 0)
        return (int)items;
    *output = mempcpy(*output, from, (size_t)items * item_bytes);
    return gpudsp_stream_release(stream, items);
}

static int pump(gpudsp_stream *stream, const struct gpudsp_plan_info *info, const char *input, int64_t left,
                char *output)
{
    for (;;) {
        int events =
            gpudsp_stream_wait(stream, GPUDSP_READABLE | (left ? GPUDSP_WRITABLE : 0), GPUDSP_FOREVER);
        if (events == -EINTR)
            continue;
        if (events < 0 || events & GPUDSP_ENDED)
            return events < 0 ? events : 0;
        if ((events & GPUDSP_WRITABLE && copy_in(stream, info->input_item_bytes, &input, &left) < 0) ||
            (events & GPUDSP_READABLE && copy_out(stream, info->output_item_bytes, &output) < 0))
            return last_error.code;
    }
}

int gpudsp_run(gpudsp_plan *plan, const void *input, int64_t length, void *output, int64_t output_capacity,
               struct gpudsp_result *result)
{
    struct gpudsp_job job = {.size = sizeof job, .plan = plan, .length = length};
    struct gpudsp_sizes sizes = {.size = sizeof sizes};
    gpudsp_stream *stream;
    if (length < 0)
        return fail(-EINVAL, "a length cannot be negative");
    if (plan->info.input_count > 1 || plan->info.output_count > 1)
        return fail(-EINVAL, "gpudsp_run takes one input and one output; submit a batch, or open a stream");
    if (gpudsp_measure(&job, &sizes) < 0)
        return last_error.code;
    if (sizes.output_length > output_capacity)
        return fail(-ERANGE, "the output has room for %" PRId64 " items, but %" PRId64 " will come",
                    output_capacity, sizes.output_length);
    if (keep_ring(plan->client, 0, sizes.best_input_ring, &job.input) < 0 ||
        keep_ring(plan->client, 1, sizes.best_output_ring, &job.output) < 0 ||
        gpudsp_stream_open(&job, &stream) < 0)
        return last_error.code;
    int status = pump(stream, &plan->info, input, length, output);
    if (status == 0 && result)
        status = gpudsp_stream_result(stream, result);
    gpudsp_stream_close(stream);
    /* A worker that could not be ended may still be writing. */
    for (int i = 0; status < 0 && i < 2; i++) {
        gpudsp_buffer_destroy(plan->client->run_rings[i]);
        plan->client->run_rings[i] = NULL;
    }
    return status;
}
