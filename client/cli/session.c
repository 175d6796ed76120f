#include "client/cli/session.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/io.h"
#include "client/cli/arrays.h"

int session_fail(int64_t code, struct error *error)
{
    error_format(error, (int)code, "%s", gpudsp_error());
    return code == -EINVAL || code == -E2BIG ? EXIT_USAGE : EXIT_FAILURE;
}

void session_warn(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("gpudsp: warning: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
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
        fputs("gpudsp: no daemon at " GPUDSP_DEFAULT_SOCKET "; started a private one\n", stderr);
    return EXIT_SUCCESS;
}

int session_plan(gpudsp_client *client, const struct options *options, const char *chain, struct input *input,
                 gpudsp_plan **plan, struct error *error)
{
    struct arrays arrays = {0};
    if (arrays_load(&arrays, chain, error) < 0) {
        arrays_release(&arrays);
        return EXIT_USAGE;
    }
    struct gpudsp_input description = {.size = sizeof description,
                                       .format = input->format,
                                       .out_format = options->out_format,
                                       .rate = options->rate_hz,
                                       .center = options->center_hz,
                                       .channels = (int)input->channels,
                                       .channel_axis = input->has_channel_axis,
                                       .arrays = arrays.list,
                                       .array_count = arrays.count};
    int status = gpudsp_plan_create(client, chain, &description, plan);
    arrays_release(&arrays);
    if (status < 0)
        return session_fail(status, error);
    return input_measure(input, (int64_t)gpudsp_plan_info(*plan)->input_item_bytes, error) < 0 ? EXIT_USAGE
                                                                                               : EXIT_SUCCESS;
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
