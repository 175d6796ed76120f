/* Opens a file, a pipe or an address as an input. Its header describes it, then its name, and last the
 * options. */
#pragma once

#include "client/cli/in/input.h"

/* Opens input `index` of the options, which may have no path. The first has `main_path`, which may be NULL
 * too. A path may be "-", or udp://ADDRESS:PORT. Close it in any case, and don't move it. */
int input_open(struct input *input, const struct side_options *options, int index, const char *main_path,
               struct error *error);
