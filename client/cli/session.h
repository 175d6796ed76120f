/* What every command does first: reach a daemon, and perhaps make a plan. These return an exit status. */
#pragma once

#include <stdlib.h>

#include "client/cli/files/arrays.h"
#include "client/cli/in/input.h"
#include "gpudsp.h"

int session_connect(const struct options *options, bool may_start_daemon, gpudsp_client **client,
                    struct error *error);

/* A chain as it was typed, with its @files. Release the arrays in any case. */
struct chain {
    const char *text;
    struct arrays arrays;
};

int session_load_chain(struct chain *chain, const char *text, struct error *error);

/* Plans the chain for the input, and then works out the input's length. `out_format` may be NULL. */
int session_plan(gpudsp_client *client, const struct chain *chain, struct input *input,
                 const char *out_format, gpudsp_plan **plan, struct error *error);

/* Both of those, for a chain that is used once. */
int session_plan_text(gpudsp_client *client, const char *text, struct input *input, const char *out_format,
                      gpudsp_plan **plan, struct error *error);

/* Prints the daemon's answer to a query as it comes. */
int session_print_answer(gpudsp_client *client, const char *topic, const char *argument, struct error *error);

/* For a library call that returned `code`: takes its error, and says whether the user was at fault. */
int session_fail(int64_t code, struct error *error);
