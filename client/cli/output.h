/* Where results go: a raw file, a pipe or an .npy file. A file appears under its name only when it is whole.
 */
#pragma once

#include <limits.h>

#include "client/cli/input.h"
#include "client/cli/npy.h"
#include "gpudsp.h"

struct output {
    const char *name;
    int fd;
    char path[PATH_MAX];
    char partial_path[PATH_MAX + 32]; /* "" if the output is written in place */
    bool is_npy;
    struct npy npy;
    int time_axis;
};

/* Close it in any case. */
int output_open(struct output *output, const char *path, const struct input *input, struct error *error);

/* `length` is that of each record, or -1. */
int output_begin(struct output *output, const gpudsp_plan *plan, const struct input *input, int64_t length,
                 struct error *error);
int output_write(struct output *output, const void *data, size_t bytes, struct error *error);

/* Gives the file its name. */
int output_finish(struct output *output, int64_t length, struct error *error);

/* Removes what is unfinished. */
void output_close(struct output *output);
