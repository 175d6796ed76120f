/* gpudsp explain and gpudsp ops: text that the daemon writes, since only it knows the operators. */
#include <stdio.h>

#include "base/quantity.h"
#include "client/cli/session.h"

static int explain(gpudsp_plan *plan, const struct input *input, struct error *error)
{
    struct gpudsp_job job = {
        .size = sizeof job, .plan = plan, .length = input->length, .records = input->records};
    struct gpudsp_sizes sizes = {.size = sizeof sizes};
    char *text;
    int status = gpudsp_measure(&job, &sizes);
    if (status < 0 || (status = gpudsp_plan_explain(plan, input->length, &text)) < 0)
        return session_fail(status, error);
    printf("%s    %-12srings of %s in and %s out\n", text, "memory",
           quantity_bytes_text((int64_t)sizes.best_input_ring).text,
           quantity_bytes_text((int64_t)sizes.best_output_ring).text);
    free(text);
    return EXIT_SUCCESS;
}

static int explain_main(const struct options *options, struct error *error)
{
    struct input input;
    gpudsp_client *client = NULL;
    gpudsp_plan *plan = NULL;
    const char *path = options->argument_count > 1 ? options->arguments[1] : NULL;
    int status = input_open(&input, path, options, error) < 0
                     ? EXIT_USAGE
                     : session_connect(options, true, &client, error);
    status =
        status ? status
               : session_plan_text(client, options->arguments[0], &input, options->out_format, &plan, error);
    status = status ? status : explain(plan, &input, error);
    gpudsp_close(client);
    input_close(&input);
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
    .summary = "Show each stage's shape, rate, taps, look-ahead and memory",
    .examples = "  gpudsp explain --format cu8 --rate 2.4M 'decimate factor=10 | fm_demod deviation=75k'\n",
    .groups = OPTIONS_INPUT,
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
