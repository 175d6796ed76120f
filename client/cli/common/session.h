/* What every command does first: reach a daemon. These return an exit status. */
#pragma once

#include <jansson.h>
#include <stdlib.h>

#include "client/cli/common/options.h"
#include "gpudsp.h"

int session_connect(const struct options *options, bool is_for_work, gpudsp_client **client,
                    struct error *error);

/* For sources, which no private daemon could serve. */
int session_connect_shared(const struct options *options, gpudsp_client **client, struct error *error);

/* Prints the daemon's answer to a query as it comes. */
int session_print_answer(gpudsp_client *client, const char *topic, const char *argument, struct error *error);

/* The daemon's status, for the caller to json_decref(). */
int session_fetch_status(gpudsp_client *client, json_t **status, struct error *error);

/* "" if the key is missing or null. */
static inline const char *status_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

/* For a library call that returned `code`: takes its error, and says whether the user was at fault. */
int session_fail(int64_t code, struct error *error);
