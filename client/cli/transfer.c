#include "client/cli/transfer.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "client/cli/say.h"
#include "client/cli/share.h"

#define DEFAULT_LATENCY_NS (200 * MILLISECOND_NS)

int transfer_open(struct transfer *transfer, struct runner *runner, const char *input_path,
                  struct error *error)
{
    *transfer = (struct transfer){.runner = runner, .result.size = sizeof transfer->result};
    return input_open(&transfer->input, input_path, runner->options, error) < 0 ? EXIT_USAGE : EXIT_SUCCESS;
}

static void warn_of_look_ahead(const struct gpudsp_plan_info *info, int64_t latency_ns)
{
    double latency_s = (double)latency_ns / SECOND_NS;
    if (latency_s > 0 && info->look_ahead == GPUDSP_UNKNOWN)
        say_warning("--latency cannot be met: the chain gives nothing until its input ends");
    else if (latency_s > 0 && info->input_rate > 0 && (double)info->look_ahead / info->input_rate > latency_s)
        say_warning("the chain's look-ahead of %s is longer than --latency, and adds to it",
                    quantity_text((double)info->look_ahead / info->input_rate, "s").text);
}

/* A ring that has to grow at least doubles, so that ever longer files don't each pin a new one. */
static int fit_ring(struct runner *runner, int which, size_t bytes, struct gpudsp_region *region)
{
    gpudsp_buffer **ring = &runner->rings[which];
    size_t held = *ring ? gpudsp_buffer_size(*ring) : 0;
    int status = 0;
    if (held < bytes) {
        gpudsp_buffer_destroy(*ring);
        status = gpudsp_buffer_create(runner->client, bytes > 2 * held ? bytes : 2 * held, ring);
    }
    *region = (struct gpudsp_region){.buffer = *ring, .bytes = bytes};
    return status;
}

static int open_stream(struct transfer *transfer, struct gpudsp_job *job, const struct gpudsp_sizes *sizes,
                       struct error *error)
{
    struct runner *runner = transfer->runner;
    int status = gpudsp_fd(runner->client);
    status = status < 0 ? status : fit_ring(runner, 0, sizes->best_input_ring, &job->input);
    status = status < 0 ? status : fit_ring(runner, 1, sizes->best_output_ring, &job->output);
    status = status < 0 ? status : gpudsp_stream_open(job, &transfer->pump.stream);
    return status < 0 ? session_fail(status, error) : EXIT_SUCCESS;
}

int transfer_start(struct transfer *transfer, const char *output_path, const struct file_type *type,
                   struct error *error)
{
    const struct runner *runner = transfer->runner;
    const struct options *options = runner->options;
    struct input *input = &transfer->input;
    if (options->out_format && type->format &&
        (!name_same_parts(options->out_format, type->format) ||
         tolower(*options->out_format) != *type->format)) {
        error_format(error, -EINVAL, "%s: its name says %s, but --out-format says %.20s", output_path,
                     type->format, options->out_format);
        return EXIT_USAGE;
    }
    int status =
        session_plan(runner->client, runner->chain, input,
                     options->out_format ? options->out_format : type->format, &transfer->plan, error);
    if (status)
        return status;
    warn_of_look_ahead(gpudsp_plan_info(transfer->plan), options->latency_ns);

    struct gpudsp_job job = {.size = sizeof job,
                             .plan = transfer->plan,
                             .length = input->length,
                             .records = input->records,
                             .priority = options->is_live ? GPUDSP_LIVE : GPUDSP_BATCH};
    struct gpudsp_sizes sizes = {.size = sizeof sizes};
    struct part *part = options->part.count ? &transfer->part : NULL;
    if (part && (status = share_take(options, runner->chain, &job, input, part, error)))
        return status;
    if ((status = gpudsp_measure(&job, &sizes)) < 0)
        return session_fail(status, error);

    transfer->output = (struct output){output_path,    type->kind,          input, &runner->chain->arrays,
                                       transfer->plan, sizes.output_length, part};
    if (output_open(&transfer->output, error) < 0)
        return error->code == -ENOSPC || error->code == -EPIPE ? EXIT_FAILURE : EXIT_USAGE;
    /* Half of the latency is spent collecting, and the rest is left for the work. */
    transfer->pump =
        (struct pump){.input = input,
                      .output = &transfer->output,
                      .hold_ns = (options->latency_ns ? options->latency_ns : DEFAULT_LATENCY_NS) / 2};
    return part && part->bytes == 0 ? EXIT_SUCCESS : open_stream(transfer, &job, &sizes, error);
}

static void warn_of_result(const struct transfer *transfer)
{
    const struct input *input = &transfer->input;
    const struct output *output = &transfer->output;
    const struct gpudsp_result *result = &transfer->result;
    int64_t length = input->length < 0 ? input->position / input->item_bytes : input->length;
    if (input_stray_bytes(input) && transfer->part.index == 0)
        say_warning("dropped the last %" PRId64 " bytes of %s, which make no whole item of %" PRId64 " bytes",
                    input_stray_bytes(input), input->name, input->item_bytes);
    if (result->non_finite)
        say_warning("%" PRId64 " non-finite input samples (NaN or infinity) of %s spoil the output near them",
                    result->non_finite, input->name);
    if (result->clipped || output->clipped)
        say_warning("clipped %" PRId64 " samples from %s that %s cannot hold; lower the level with 'gain'",
                    result->clipped + output->clipped, input->name, output->stored_as);
    if (result->underflow)
        say_warning("some values from %s were too small for float32, and lost precision or became 0; put "
                    "'gain' first",
                    input->name);
    if (length == 0)
        say_warning("%s has no samples", input->name);
    else if (output->length == 0)
        say_warning("the output is empty: the %" PRId64 " items of %s are too few for this chain", length,
                    input->name);
}

int transfer_finish(struct transfer *transfer, struct error *error)
{
    if (transfer->pump.stream)
        gpudsp_stream_result(transfer->pump.stream, &transfer->result);
    if (output_finish(&transfer->output, error) < 0)
        return EXIT_FAILURE;
    warn_of_result(transfer);
    return EXIT_SUCCESS;
}

void transfer_close(struct transfer *transfer)
{
    gpudsp_stream_close(transfer->pump.stream);
    output_close(&transfer->output);
    gpudsp_plan_destroy(transfer->plan);
    input_close(&transfer->input);
}

double transfer_progress(const struct transfer *transfer)
{
    const struct input *input = &transfer->input;
    return input->length < 0
               ? -1
               : (double)transfer_bytes_read(transfer) / (double)max64(1, input->end - input->first);
}
