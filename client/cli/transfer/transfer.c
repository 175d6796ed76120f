#include "client/cli/transfer/transfer.h"

#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "client/cli/common/interrupt.h"
#include "client/cli/common/say.h"
#include "client/cli/out/split_out.h"
#include "client/cli/transfer/listen.h"
#include "client/cli/transfer/share.h"
#include "client/cli/transfer/split.h"

#define DEFAULT_LATENCY_NS (200 * MILLISECOND_NS)
#define SWITCH_HISTORY_BYTES (64 * MIB) /* in which the daemon keeps what a new chain would read again */

/* ---- Starting ---- */

static void reset(struct transfer *transfer, struct runner *runner)
{
    transfer->runner = runner;
    transfer->pump = (struct pump){.outputs = transfer->outputs};
    transfer->result = (struct gpudsp_result){.size = sizeof transfer->result};
    memset(transfer->slices, 0, sizeof transfer->slices);
    memset(transfer->legs, 0, sizeof transfer->legs);
}

int transfer_open(struct transfer *transfer, struct runner *runner, const char *input_path,
                  struct error *error)
{
    reset(transfer, runner);
    return ports_open(&transfer->ports, runner->options, input_path, error);
}

int transfer_open_again(struct transfer *transfer, struct runner *runner, const struct input *opened,
                        struct error *error)
{
    struct ports *ports = &transfer->ports;
    if (!input_borrow(ports->inputs, opened))
        return transfer_open(transfer, runner, opened->name, error);
    reset(transfer, runner);
    ports->input_count = 1;
    ports->output_count = 0;
    ports->plan = NULL;
    return EXIT_SUCCESS;
}

/* Of the output that comes soonest. */
static void warn_of_look_ahead(const gpudsp_plan *plan, int64_t latency_ns)
{
    double least_s = INFINITY, latency_s = (double)latency_ns / SECOND_NS;
    for (int i = 0; i < gpudsp_plan_info(plan)->output_count; i++) {
        const struct gpudsp_port *output = gpudsp_plan_output(plan, i);
        double rate_hz = gpudsp_plan_input(plan, output->main_input)->rate;
        if (output->look_ahead != GPUDSP_UNKNOWN)
            least_s = fmin(least_s, rate_hz > 0 ? (double)output->look_ahead / rate_hz : 0);
    }
    if (latency_s > 0 && isinf(least_s))
        say_warning("--latency cannot be met: the chain gives nothing until its input ends");
    else if (latency_s > 0 && least_s > latency_s)
        say_warning("the chain's look-ahead of %s is longer than --latency, and adds to it",
                    quantity_text(least_s, "s").text);
}

/* A ring that has to grow at least doubles, so that ever longer files don't each pin a new one. */
static int fit_ring(gpudsp_client *client, gpudsp_buffer **ring, size_t bytes, struct gpudsp_region *region)
{
    size_t held = *ring ? gpudsp_buffer_size(*ring) : 0;
    int status = 0;
    if (held < bytes) {
        gpudsp_buffer_destroy(*ring);
        status = gpudsp_buffer_create(client, bytes > 2 * held ? bytes : 2 * held, ring);
    }
    *region = (struct gpudsp_region){.buffer = *ring, .bytes = bytes};
    return status;
}

int transfer_open_stream(struct transfer *transfer, struct ports_job *job, struct error *error)
{
    struct runner *runner = transfer->runner;
    /* Half of the latency is spent collecting, and the rest is left for the work. */
    transfer->pump.hold_ns =
        (runner->options->latency_ns ? runner->options->latency_ns : DEFAULT_LATENCY_NS) / 2;
    if (transfer->ports.inputs->source_name && !job->job.source) {
        error_format(error, -EINVAL, "only 'run' listens to a source; pipe its output into this command");
        return EXIT_USAGE;
    }
    int status = gpudsp_fd(runner->client);
    for (int i = 0; status >= 0 && !job->job.source && i < transfer->ports.input_count; i++)
        status = fit_ring(runner->client, &runner->input_rings[i], job->input_sizes[i].best_ring,
                          &job->inputs[i].region);
    for (int i = 0; status >= 0 && i < gpudsp_plan_info(job->job.plan)->output_count; i++)
        status = fit_ring(runner->client, &runner->output_rings[i], job->output_sizes[i].best_ring,
                          &job->outputs[i].region);
    status = status < 0 ? status : gpudsp_stream_open(&job->job, &transfer->pump.stream);
    return status < 0 ? session_fail(status, error) : EXIT_SUCCESS;
}

static int check_rotated_name(const void *context, const char *path, enum file_kind kind, struct error *error)
{
    const struct transfer *transfer = context;
    return clash_refuse_path(path, kind, &transfer->ports, transfer->runner->chain, transfer->runner->kept,
                             error);
}

/* An output that cannot be cut by time is written whole, so long as another can. */
static int prepare_rotation(struct transfer *transfer, struct error *error)
{
    const struct ports *ports = &transfer->ports;
    const char *obstacle = NULL;
    transfer->rotation = (struct rotation){transfer->runner->options->rotate_s, check_rotated_name, transfer};
    for (int i = ports->output_count - 1; transfer->rotation.seconds > 0 && i >= 0; i--)
        if (!(obstacle = rotate_out_obstacle(ports->outputs[i].path, gpudsp_plan_output(ports->plan, i))))
            break;
    return obstacle ? error_set(error, -EINVAL, "--rotate: the output %s", obstacle) : 0;
}

static int open_output(struct transfer *transfer, struct output *output, struct error *error)
{
    if (transfer->rotation.seconds > 0 && !rotate_out_obstacle(output->path, output->port))
        output->rotation = &transfer->rotation;
    if (output->slices)
        return split_out_open(output, error);
    return output->rotation ? rotate_out_open(output, error) : output_open(output, error);
}

static int open_outputs(struct transfer *transfer, const struct ports_job *job, struct error *error)
{
    const struct ports *ports = &transfer->ports;
    for (int i = 0; i < ports->output_count; i++) {
        const struct gpudsp_port *port = gpudsp_plan_output(ports->plan, i);
        struct output *output = &transfer->outputs[transfer->pump.output_count++];
        *output = (struct output){.path = ports->outputs[i].path,
                                  .kind = ports->outputs[i].type->kind,
                                  .input = &ports->inputs[port->main_input],
                                  .port = port,
                                  .input_port = gpudsp_plan_input(ports->plan, port->main_input),
                                  .chain = gpudsp_plan_info(ports->plan)->chain,
                                  .length = job->output_sizes[i].length,
                                  .has_default_format =
                                      !ports->outputs[i].format && !transfer->runner->options->out_ext,
                                  .is_live = pump_is_live(&transfer->pump),
                                  .legs = transfer->pump.legs ? &transfer->legs[i] : NULL,
                                  .db_range = transfer->runner->options->db_range,
                                  .part = transfer->runner->options->part.count ? &transfer->parts[i] : NULL,
                                  .slices = transfer->slices[i].count ? &transfer->slices[i] : NULL};
        if (open_output(transfer, output, error) < 0)
            return error->code == -ENOSPC || error->code == -EPIPE || error->code == -EINTR ? EXIT_FAILURE
                                                                                            : EXIT_USAGE;
    }
    return EXIT_SUCCESS;
}

static bool has_work(const struct transfer *transfer)
{
    for (int i = 0; i < transfer->ports.output_count; i++)
        if (!transfer->outputs[i].part || transfer->outputs[i].part->bytes > 0)
            return true;
    return false;
}

/* Such a stream is opened before its outputs, since it says where in the signal those start. */
static int start_with_legs(struct transfer *transfer, struct ports_job *job, struct error *error)
{
    const struct options *options = transfer->runner->options;
    const struct ports *ports = &transfer->ports;
    struct pump *pump = &transfer->pump;
    if (options->control && control_open(options->control, &pump->control, error) < 0)
        return EXIT_USAGE;
    for (int i = 0; options->control && i < ports->input_count; i++)
        job->input_sizes[i].best_ring += SWITCH_HISTORY_BYTES;
    if (pump->is_listener && listen_make_job(ports->inputs, options, gpudsp_plan_input(ports->plan, 0)->rate,
                                             &job->job, error) < 0)
        return EXIT_USAGE;
    int status = transfer_open_stream(transfer, job, error);
    if (status)
        return status;
    pump->legs = transfer->legs;
    pump->controlled =
        (struct controlled){transfer->runner->client, pump->stream, ports, pump->legs, options->quiet};
    pump->news_fd = pump->control ? pump->control->fd : 0;
    for (int i = 0; i < ports->output_count; i++) {
        pump->legs[i].is_of_source = pump->is_listener;
        if (legs_begin(&pump->legs[i], gpudsp_plan_output(ports->plan, i),
                       gpudsp_stream_index(pump->stream, i), error) < 0)
            return EXIT_FAILURE;
    }
    return open_outputs(transfer, job, error);
}

int transfer_start(struct transfer *transfer, const char *output_path, const struct file_type *type,
                   struct error *error)
{
    const struct runner *runner = transfer->runner;
    const struct options *options = runner->options;
    struct ports *ports = &transfer->ports;
    struct wanted_output last = {.path = output_path, .type = type};
    int status = ports_list_outputs(ports, options, output_path ? &last : NULL, error);
    status = status ? status : ports_plan(ports, runner->client, runner->chain, error);
    for (int i = 0; status == EXIT_SUCCESS && i < ports->output_count; i++)
        status = split_prepare(&transfer->slices[i], options, runner->client, runner->chain, ports, i, error);
    if (status || clash_refuse(ports, transfer->slices, runner->chain, runner->kept, error) < 0)
        return status ? status : EXIT_USAGE;
    if (prepare_rotation(transfer, error) < 0)
        return EXIT_USAGE;
    ports_say_plan_warnings(ports->plan);
    warn_of_look_ahead(ports->plan, options->latency_ns);

    struct pump *pump = &transfer->pump;
    pump->is_listener = ports->inputs->source_name != NULL;
    for (; !pump->is_listener && pump->feed_count < ports->input_count; pump->feed_count++)
        pump->feeds[pump->feed_count].input = &ports->inputs[pump->feed_count];
    struct ports_job job;
    ports_make_job(ports, &job);
    job.job.priority = options->is_live ? GPUDSP_LIVE : GPUDSP_BATCH;
    if (options->part.count)
        status = share_take(options, runner->chain, ports, &job, transfer->parts, error);
    status = status ? status : ports_measure(&job, error);
    if (status == EXIT_SUCCESS && (pump->is_listener || options->control))
        return start_with_legs(transfer, &job, error);
    status = status ? status : open_outputs(transfer, &job, error);
    if (status == EXIT_SUCCESS)
        status = pooling_start(&pump->pooling, runner->client, runner->chain, ports, transfer->outputs, &job,
                               error);
    if (status)
        return status;
    return has_work(transfer) ? transfer_open_stream(transfer, &job, error) : EXIT_SUCCESS;
}

/* ---- Ending ---- */

static int64_t length_of(const struct input *input)
{
    return input_items(input, input->length < 0 ? input->position / input->item_bytes : input->length);
}

static void warn_of_inputs(const struct transfer *transfer)
{
    const struct ports *ports = &transfer->ports;
    for (int i = 0; i < ports->input_count; i++) {
        const struct input *input = &ports->inputs[i];
        /* A pipe that outlasts the job has only been read so far. */
        bool is_whole = input->length >= 0 || ports->input_count == 1 || transfer->pump.feeds[i].has_ended;
        if (is_whole && input_stray_bytes(input) && transfer->runner->options->part.index == 0)
            say_warning("dropped the last %" PRId64 " bytes of %s, which make no whole item of %" PRId64
                        " bytes",
                        input_stray_bytes(input), input->name, input->item_bytes);
        input_warn(input, is_whole);
        if (input_has_grown(input))
            say_warning("%s grew while it was read, and only its first %" PRId64
                        " bytes were taken; to follow "
                        "a file, pipe it in with 'tail -c +1 -f'",
                        input->name, (int64_t)input->file.st_size);
        if (is_whole && length_of(input) == 0)
            say_warning("%s has no samples", input->name);
    }
    if (transfer->result.unequal_inputs)
        say_warning("the inputs differ in length, so what joins them ends with the shortest");
}

static void warn_of_gaps(const struct transfer *transfer)
{
    const struct legs *legs = transfer->legs;
    if (legs->gap_count > 0)
        say_warning("the output lacks %" PRId64 " items, in %" PRId64
                    " gap%s; a longer --keep for the source "
                    "rides out longer delays",
                    legs->lost, legs->gap_count, legs->gap_count > 1 ? "s" : "");
    if (transfer->outputs->items == 0)
        say_warning("the output is empty: %s gave too few items for this chain",
                    transfer->ports.inputs->name);
}

static void warn_of_values(const struct transfer *transfer)
{
    const struct gpudsp_result *result = &transfer->result;
    const struct ports *ports = &transfer->ports;
    const char *source = ports->input_count == 1 ? ports->inputs->name : "the inputs";
    int64_t clipped = result->clipped;
    for (int i = 0; i < ports->output_count; i++)
        clipped += transfer->outputs[i].clipped;
    if (result->non_finite)
        say_warning("%" PRId64 " non-finite input samples (NaN or infinity) of %s spoil the output near them",
                    result->non_finite, source);
    if (clipped)
        say_warning("clipped %" PRId64 " samples from %s that %s cannot hold; lower the level with 'gain'",
                    clipped, source,
                    ports->output_count == 1 ? transfer->outputs->stored_as : "an output's integers");
    if (result->underflow)
        say_warning("some values from %s were too small for float32, or below the -300 dB of 'db'; put "
                    "'gain' first",
                    source);
    if (result->overflow)
        say_warning("some values from %s were too large for float32, and became infinite; lower the level "
                    "with 'gain' first",
                    source);
}

static void warn_if_empty(const struct output *output)
{
    if (output->length == 0 && length_of(output->input) > 0)
        say_warning("the output%s%s is empty: the %" PRId64 " items of %s are too few for this chain",
                    *output->port->name ? " " : "", output->port->name, length_of(output->input),
                    output->input->name);
}

/* No file gets its name until all are whole. */
static int finish(struct transfer *transfer, struct error *error)
{
    int count = transfer->ports.output_count;
    if (transfer->pump.stream)
        gpudsp_stream_result(transfer->pump.stream, &transfer->result);
    for (int i = 0; i < count; i++)
        if (output_finish(&transfer->outputs[i], error) < 0)
            return EXIT_FAILURE;
    for (int i = 0; i < count; i++)
        if (output_publish(&transfer->outputs[i], error) < 0)
            return EXIT_FAILURE;
    if (transfer->pump.is_listener)
        warn_of_gaps(transfer);
    else
        warn_of_inputs(transfer);
    warn_of_values(transfer);
    for (int i = 0; i < count; i++)
        warn_if_empty(&transfer->outputs[i]);
    return EXIT_SUCCESS;
}

static void salvage(struct transfer *transfer, struct error *error)
{
    pump_drain(&transfer->pump);
    for (int i = 0; i < transfer->pump.output_count; i++) {
        struct output *output = &transfer->outputs[i];
        const char *kept = output_salvage(output);
        if (kept)
            error_append(error, "; the %" PRId64 " items so far are kept in %s%s", output->items, kept,
                         (output->slices || output->rotation) && kept != output->path ? " and its neighbours"
                                                                                      : "");
    }
}

int transfer_end(struct transfer *transfer, int status, struct error *error)
{
    int number = interrupt_signal();
    bool is_live = pump_is_live(&transfer->pump), is_stopped = number && !(is_live && number == SIGINT);
    /* A signal breaks the pipes that are being written, and is the cause to give. */
    if (is_stopped && (status == EXIT_SUCCESS ? !is_live : error->code == -EBADF || error->code == -EPIPE)) {
        error_format(error, -EINTR, "interrupted");
        status = EXIT_FAILURE;
    }
    status = status ? status : finish(transfer, error);
    if (status && is_live)
        salvage(transfer, error);
    if (status || !is_stopped)
        return status;
    error_format(error, -EINTR, "stopped by a signal; the output has what had come by then");
    return EXIT_FAILURE;
}

void transfer_close(struct transfer *transfer)
{
    struct runner *runner = transfer->runner;
    bool has_failed =
        transfer->pump.stream && gpudsp_stream_wait(transfer->pump.stream, 0, 0) != GPUDSP_ENDED;
    /* A hung worker may still be writing. Nor need closing wait for a busy one, once the rings are given up.
     */
    for (int i = 0; has_failed && i < GPUDSP_MOST_PORTS; i++) {
        gpudsp_buffer_destroy(runner->output_rings[i]);
        runner->output_rings[i] = NULL;
    }
    gpudsp_stream_close(transfer->pump.stream);
    for (int i = 0; i < transfer->pump.output_count; i++)
        output_close(&transfer->outputs[i]);
    for (int i = 0; i < GPUDSP_MOST_PORTS; i++) {
        split_release(&transfer->slices[i]);
        legs_release(&transfer->legs[i]);
    }
    control_close(transfer->pump.control);
    gpudsp_plan_destroy(transfer->pump.pooling.plan);
    ports_close(&transfer->ports);
}

double transfer_progress(const struct transfer *transfer)
{
    const struct input *input = transfer->ports.inputs;
    return input->length < 0
               ? -1
               : (double)(input->position - input->first) / (double)max64(1, input->end - input->first);
}

int64_t transfer_bytes_read(const struct transfer *transfer)
{
    int64_t bytes = 0;
    for (int i = 0; i < transfer->ports.input_count; i++)
        bytes += transfer->ports.inputs[i].position - transfer->ports.inputs[i].first;
    return bytes;
}
