#include "client/cli/common/session.h"

#include <limits.h>
#include <stdio.h>

#include "base/io.h"
#include "client/cli/common/say.h"

int session_fail(int64_t code, struct error *error)
{
    error_format(error, (int)code, "%s", gpudsp_error());
    return code == -EINVAL || code == -E2BIG ? EXIT_USAGE : EXIT_FAILURE;
}

int session_connect(const struct options *options, bool is_for_work, gpudsp_client **client,
                    struct error *error)
{
    char daemon[PATH_MAX];
    struct gpudsp_options how = {.size = sizeof how,
                                 .socket = options->socket,
                                 .daemon = io_path_beside_program("gpudspd", daemon) == 0 ? daemon : NULL,
                                 .flags = is_for_work ? GPUDSP_START_IF_ABSENT | GPUDSP_INTERRUPTIBLE_PLANS
                                                      : GPUDSP_EVEN_IF_STOPPING};
    int status = gpudsp_connect(&how, client);
    if (status < 0)
        return session_fail(status, error);
    if (gpudsp_is_private(*client) && !options->quiet)
        say("no daemon at " GPUDSP_DEFAULT_SOCKET "; started a private one");
    return EXIT_SUCCESS;
}

int session_connect_shared(const struct options *options, gpudsp_client **client, struct error *error)
{
    struct gpudsp_options how = {
        .size = sizeof how, .socket = options->socket, .flags = GPUDSP_INTERRUPTIBLE_PLANS};
    int code = gpudsp_connect(&how, client);
    int status = code < 0 ? session_fail(code, error) : EXIT_SUCCESS;
    if (code == -ENOENT)
        error_append(error, "; sources need a daemon that everyone reaches, so start gpudspd");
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

int session_fetch_status(gpudsp_client *client, json_t **status, struct error *error)
{
    char *text;
    int code = gpudsp_query(client, "status", NULL, &text);
    if (code < 0)
        return session_fail(code, error);
    *status = json_loads(text, 0, NULL);
    free(text);
    error_format(error, -EPROTO, "the daemon's status is not JSON");
    return *status ? EXIT_SUCCESS : EXIT_FAILURE;
}
