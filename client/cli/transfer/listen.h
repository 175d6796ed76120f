/* An INPUT of the form source:NAME. The daemon reads that, so the input is only a description. */
#pragma once

#include "client/cli/in/input.h"

/* The name of the source that a path stands for, or NULL. A file of that name wins. */
const char *listen_source_name(const char *path);

/* In place of input_open(), for the first input. Returns an exit status. */
int listen_open(struct input *input, const struct options *options, const char *path, struct error *error);

/* Makes the job a listener, over the range that the options ask for. The input has been measured. */
int listen_make_job(const struct input *input, const struct options *options, double rate_hz,
                    struct gpudsp_job *job, struct error *error);
