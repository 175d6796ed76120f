/* gpudsp explain and gpudsp ops: text that the daemon writes, since only it knows the operators. */
#include <stdio.h>

#include "base/quantity.h"
#include "client/cli/common/session.h"
#include "client/cli/transfer/ports.h"

static struct quantity_text ring_bytes_text(const struct gpudsp_port_sizes *sizes, int count)
{
    int64_t bytes = 0;
    for (int i = 0; i < count; i++)
        bytes += (int64_t)sizes[i].best_ring;
    return quantity_bytes_text(bytes);
}

static int explain(const struct ports *ports, struct error *error)
{
    struct ports_job job;
    char *text;
    ports_make_job(ports, &job);
    for (int i = 0; i < ports->input_count; i++)
        if (ports->inputs[i].length < 0)
            job.job.records = 1;
    int status = ports_measure(&job, error);
    if (status)
        return status;
    if ((status = gpudsp_plan_explain(ports->plan, ports->inputs->length, &text)) < 0)
        return session_fail(status, error);
    printf("%s    %-12srings of %s in and %s out\n", text, "memory",
           ring_bytes_text(job.input_sizes, ports->input_count).text,
           ring_bytes_text(job.output_sizes, ports->output_count).text);
    free(text);
    return EXIT_SUCCESS;
}

static int explain_main(const struct options *options, struct error *error)
{
    struct ports ports;
    gpudsp_client *client = NULL;
    int status =
        ports_open(&ports, options, options->argument_count > 1 ? options->arguments[1] : NULL, error);
    status = status ? status : session_connect(options, true, &client, error);
    status = status ? status : ports_plan_text(&ports, client, options, options->arguments[0], error);
    status = status ? status : explain(&ports, error);
    ports_close(&ports);
    gpudsp_close(client);
    return status;
}

static int ops_main(const struct options *options, struct error *error)
{
    struct options quietly = *options;
    gpudsp_client *client;
    quietly.quiet = true;
    int status = session_connect(&quietly, true, &client, error);
    if (status == EXIT_SUCCESS)
        status = session_print_answer(client, "ops", options->argument_count ? options->arguments[0] : NULL,
                                      error);
    gpudsp_close(client);
    return status;
}

const struct command command_explain = {
    .name = "explain",
    .synopsis = "CHAIN [INPUT]",
    .summary = "Show each operator's shape, rate, taps, look-ahead and memory",
    .examples = "  gpudsp explain --format cu8 --rate 2.4M 'decimate factor=10 | fm_demod deviation=75k'\n"
                "  gpudsp explain --format ci16 --format ref=cf32 'expr x * conj(ref) | psd size=64 "
                "scaling=spectrum'\n",
    .groups = OPTIONS_INPUT | OPTIONS_PORTS,
    .least_arguments = 1,
    .most_arguments = 2,
    .run = explain_main,
};

const struct command command_ops = {
    .name = "ops",
    .synopsis = "[NAME]",
    .summary = "List the operators, or describe one",
    .examples = "  gpudsp ops psd\n",
    .most_arguments = 1,
    .run = ops_main,
};
