#include "client/cli/session.h"

#include <limits.h>
#include <stdio.h>

#include "base/io.h"
#include "client/cli/say.h"

int session_fail(int64_t code, struct error *error)
{
    error_format(error, (int)code, "%s", gpudsp_error());
    return code == -EINVAL || code == -E2BIG ? EXIT_USAGE : EXIT_FAILURE;
}

int session_connect(const struct options *options, bool may_start_daemon, gpudsp_client **client,
                    struct error *error)
{
    char daemon[PATH_MAX];
    struct gpudsp_options how = {.size = sizeof how,
                                 .socket = options->socket,
                                 .daemon = io_path_beside_program("gpudspd", daemon) == 0 ? daemon : NULL,
                                 .flags = may_start_daemon ? GPUDSP_START_IF_ABSENT : 0};
    int status = gpudsp_connect(&how, client);
    if (status < 0)
        return session_fail(status, error);
    if (gpudsp_is_private(*client) && !options->quiet)
        say("no daemon at " GPUDSP_DEFAULT_SOCKET "; started a private one");
    return EXIT_SUCCESS;
}

int session_load_chain(struct chain *chain, const char *text, struct error *error)
{
    *chain = (struct chain){.text = text};
    return arrays_load(&chain->arrays, text, error) < 0 ? EXIT_USAGE : EXIT_SUCCESS;
}

int session_plan(gpudsp_client *client, const struct chain *chain, struct input *input,
                 const char *out_format, gpudsp_plan **plan, struct error *error)
{
    struct gpudsp_input description = {.size = sizeof description,
                                       .format = input->format,
                                       .out_format = out_format,
                                       .rate = input->rate_hz,
                                       .center = input->center_hz,
                                       .channels = (int)min64(input->channels, INT_MAX),
                                       .channel_axis = input->has_channel_axis,
                                       .arrays = chain->arrays.list,
                                       .array_count = chain->arrays.count,
                                       .unit = input->sigmf.unit};
    int status = gpudsp_plan_create(client, chain->text, &description, plan);
    if (status < 0)
        return session_fail(status, error);
    return input_measure(input, (int64_t)gpudsp_plan_info(*plan)->input_item_bytes, error) < 0 ? EXIT_USAGE
                                                                                               : EXIT_SUCCESS;
}

int session_plan_text(gpudsp_client *client, const char *text, struct input *input, const char *out_format,
                      gpudsp_plan **plan, struct error *error)
{
    struct chain chain;
    int status = session_load_chain(&chain, text, error);
    status = status ? status : session_plan(client, &chain, input, out_format, plan, error);
    arrays_release(&chain.arrays);
    return status;
}

int session_print_answer(gpudsp_client *client, const char *topic, const char *argument, struct error *error)
{
    char *text;
    int status = gpudsp_query(client, topic, argument, &text);
    if (status < 0)
        return session_fail(status, error);
    fputs(text, stdout);
    free(text);
    return EXIT_SUCCESS;
}
