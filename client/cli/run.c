/* gpudsp run */
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "client/cli/pump.h"
#include "client/cli/session.h"

#define DEFAULT_LATENCY_NS (200 * MILLISECOND_NS)

struct run {
    const struct options *options;
    struct input input;
    struct output output;
    gpudsp_client *client;
    gpudsp_plan *plan;
    struct gpudsp_result result;
};

static void warn_of_look_ahead(const struct run *run)
{
    const struct gpudsp_plan_info *info = gpudsp_plan_info(run->plan);
    double latency_s = (double)run->options->latency_ns / SECOND_NS;
    if (latency_s > 0 && info->look_ahead == GPUDSP_UNKNOWN)
        session_warn("--latency cannot be met: the chain gives nothing until its input ends");
    else if (latency_s > 0 && info->input_rate > 0 && (double)info->look_ahead / info->input_rate > latency_s)
        session_warn("the chain's look-ahead of %s is longer than --latency, and adds to it",
                     quantity_text((double)info->look_ahead / info->input_rate, "s").text);
}

static void report(const struct run *run, int64_t elapsed_ns)
{
    const struct gpudsp_plan_info *info = gpudsp_plan_info(run->plan);
    const struct gpudsp_result *result = &run->result;
    const struct input *input = &run->input;
    int64_t items =
        input->length < 0 ? input->read_bytes / input->item_bytes : input->length * input->records;
    if (input_stray_bytes(input))
        session_warn("dropped the last %" PRId64 " bytes of %s, which make no whole item of %" PRId64
                     " bytes",
                     input_stray_bytes(input), input->name, input->item_bytes);
    if (result->non_finite)
        session_warn("%" PRId64 " non-finite input samples (NaN or infinity) spoil the output near them",
                     result->non_finite);
    if (result->clipped)
        session_warn("clipped %" PRId64 " samples that %s cannot hold; lower the level with 'gain'",
                     result->clipped, info->output_format);
    if (result->underflow)
        session_warn(
            "some values were too small for float32, and lost precision or became 0; put 'gain' first");
    if (result->items == 0 && items > 0)
        session_warn("the output is empty: %" PRId64 " items are too few for this chain",
                     items / input->records);
    if (run->options->quiet)
        return;
    fprintf(stderr, "gpudsp: %" PRId64 " items in, %" PRId64 " out (%s", items, result->items,
            info->output_format);
    if (info->output_rate > 0)
        fprintf(stderr, " at %s", quantity_text(info->output_rate, "Hz").text);
    fprintf(stderr, ") in %.3f s\n", (double)elapsed_ns / SECOND_NS);
}

static int transfer(struct run *run, struct error *error)
{
    struct gpudsp_job job = {.size = sizeof job,
                             .plan = run->plan,
                             .length = run->input.length,
                             .records = run->input.records,
                             .priority = run->options->is_live ? GPUDSP_LIVE : GPUDSP_BATCH};
    /* Half of the latency is spent collecting, and the rest is left for the work. */
    struct pump pump = {.client = run->client,
                        .input = &run->input,
                        .output = &run->output,
                        .output_item_bytes = gpudsp_plan_info(run->plan)->output_item_bytes,
                        .hold_ns =
                            (run->options->latency_ns ? run->options->latency_ns : DEFAULT_LATENCY_NS) / 2};
    struct gpudsp_sizes sizes = {.size = sizeof sizes};
    int status = gpudsp_measure(&job, &sizes);
    if (status < 0 || (status = gpudsp_stream_open(&job, &pump.stream)) < 0)
        return session_fail(status, error);
    if (output_begin(&run->output, run->plan, &run->input, sizes.output_length, error) < 0 ||
        pump_run(&pump, error) < 0)
        return EXIT_FAILURE;
    gpudsp_stream_result(pump.stream, &run->result);
    return output_finish(&run->output, run->result.items / job.records, error) < 0 ? EXIT_FAILURE
                                                                                   : EXIT_SUCCESS;
}

static int connect_and_run(struct run *run, struct error *error)
{
    int64_t started_ns = clock_now_ns();
    int status = session_connect(run->options, true, &run->client, error);
    status = status ? status
                    : session_plan(run->client, run->options, run->options->arguments[0], &run->input,
                                   &run->plan, error);
    if (status)
        return status;
    warn_of_look_ahead(run);
    pump_catch_signals();
    status = output_open(&run->output, run->options->arguments[2], &run->input, error) < 0
                 ? EXIT_USAGE
                 : transfer(run, error);
    output_close(&run->output);
    if (status == EXIT_SUCCESS)
        report(run, clock_now_ns() - started_ns);
    /* A reader that has seen enough is no failure. */
    return status == EXIT_FAILURE && error->code == -EPIPE ? EXIT_SUCCESS : status;
}

static int run_main(const struct options *options, struct error *error)
{
    struct run run = {.options = options, .result.size = sizeof run.result};
    int status = input_open(&run.input, options->arguments[1], options, error) < 0
                     ? EXIT_USAGE
                     : connect_and_run(&run, error);
    gpudsp_close(run.client);
    input_close(&run.input);
    return status;
}

const struct command command_run = {
    .name = "run",
    .synopsis = "CHAIN INPUT OUTPUT",
    .summary = "Run a chain of operators over a file or a pipe",
    .examples =
        "INPUT and OUTPUT are raw samples, or .npy by that extension; '-' is stdin or stdout.\n"
        "CHAIN may be a name from the daemon's configuration. 'gpudsp ops' lists the operators.\n\n"
        "  gpudsp run --format cu8 --rate 2.4M 'psd size=4096 | db' capture.cu8 spectrum.npy\n"
        "  gpudsp run 'fir taps=@taps.txt align=center' in.npy out.npy\n"
        "  rtl_sdr -f 98.5M -s 2.4M - | gpudsp run --format cu8 --rate 2.4M --out-format ri16 \\\n"
        "      --latency 20ms 'decimate factor=10 | fm_demod deviation=75k | resample rate=48k' - - |\n"
        "      aplay -f S16_LE -r 48000\n",
    .groups = OPTIONS_INPUT | OPTIONS_RUN,
    .least_arguments = 3,
    .most_arguments = 3,
    .run = run_main,
};
