/* The one-call form, which copies from and to the caller's memory: whole if it is small, and otherwise
 * through a stream. */
#include <inttypes.h>

#include "client/lib/job.h"

#define COPY_BYTES (16 * MIB) /* at a time, so that the devices start before the ring is full */

static int keep_ring(gpudsp_client *client, int which, size_t bytes, struct gpudsp_region *region)
{
    gpudsp_buffer **ring = &client->run_rings[which];
    if (!*ring || (*ring)->bytes < bytes) {
        gpudsp_buffer_destroy(*ring);
        int status = gpudsp_buffer_create(client, bytes ? bytes : 1, ring);
        if (status < 0)
            return status;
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
    gpudsp_copy(stream->client, to, *input, (size_t)items * item_bytes);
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
    gpudsp_copy(stream->client, *output, from, (size_t)items * item_bytes);
    *output += (size_t)items * item_bytes;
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

static int run_streamed(const struct gpudsp_job *job, const void *input, void *output, size_t output_bytes,
                        struct gpudsp_result *result)
{
    gpudsp_stream *stream;
    if (gpudsp_stream_open(job, &stream) < 0)
        return last_error.code;
    gpudsp_prefault(job->plan->client, output, output_bytes);
    int status = pump(stream, &job->plan->info, input, job->length, output);
    *result = stream->job.result;
    gpudsp_stream_close(stream);
    return status;
}

static int run_staged(const struct gpudsp_job *job, const void *input, size_t input_bytes, void *output,
                      size_t output_bytes, struct gpudsp_result *result)
{
    gpudsp_copy(job->plan->client, job->input.buffer->data, input, input_bytes);
    if (batch_run(job, result) < 0)
        return last_error.code;
    gpudsp_copy(job->plan->client, output, job->output.buffer->data, output_bytes);
    return 0;
}

/* Whether it is small, and not much larger than a stream's ring for it would be. */
static bool can_stage(size_t bytes, size_t best_ring)
{
    return bytes <= 2 * best_ring && bytes <= MOST_STAGED_BYTES;
}

static int measure(const struct gpudsp_job *job, struct gpudsp_sizes *sizes)
{
    *sizes = job->plan->staged_sizes;
    if (sizes->size && job->plan->staged_length == job->length)
        return 0;
    sizes->size = sizeof *sizes;
    return gpudsp_measure(job, sizes);
}

int gpudsp_run(gpudsp_plan *plan, const void *input, int64_t length, void *output, int64_t output_capacity,
               struct gpudsp_result *result)
{
    struct gpudsp_job job = {.size = sizeof job, .plan = plan, .length = length};
    struct gpudsp_sizes sizes;
    if (length < 0)
        return fail(-EINVAL, "a length cannot be negative");
    if (plan->info.input_count > 1 || plan->info.output_count > 1)
        return fail(-EINVAL, "gpudsp_run takes one input and one output; submit a batch, or open a stream");
    if (measure(&job, &sizes) < 0)
        return last_error.code;
    if (sizes.output_length > output_capacity)
        return fail(-ERANGE, "the output has room for %" PRId64 " items, but %" PRId64 " will come",
                    output_capacity, sizes.output_length);

    size_t input_bytes = (size_t)multiply_saturating(length, (int64_t)plan->info.input_item_bytes);
    size_t output_bytes =
        (size_t)multiply_saturating(sizes.output_length, (int64_t)plan->info.output_item_bytes);
    bool is_staged =
        can_stage(input_bytes, sizes.best_input_ring) && can_stage(output_bytes, sizes.best_output_ring);
    if (is_staged) {
        plan->staged_length = length;
        plan->staged_sizes = sizes;
    }
    if (keep_ring(plan->client, 0, is_staged ? input_bytes : sizes.best_input_ring, &job.input) < 0 ||
        keep_ring(plan->client, 1, is_staged ? output_bytes : sizes.best_output_ring, &job.output) < 0)
        return last_error.code;

    struct gpudsp_result ended;
    int status = is_staged ? run_staged(&job, input, input_bytes, output, output_bytes, &ended)
                           : run_streamed(&job, input, output, output_bytes, &ended);
    if (status == 0)
        return result ? sized_write(&sized_result, result, &ended) : 0;
    /* A worker that could not be ended may still be writing. */
    for (int i = 0; i < 2; i++) {
        gpudsp_buffer_destroy(plan->client->run_rings[i]);
        plan->client->run_rings[i] = NULL;
    }
    return status;
}
