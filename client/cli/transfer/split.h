/* --split: which outputs become a file for each index of an axis, and what those files are called. */
#pragma once

#include "client/cli/out/slices.h"
#include "client/cli/transfer/ports.h"

/* Refuses what is wrong whatever the chain gives. `output_path` may be NULL. */
int split_check_usage(const struct options *options, const char *output_path, struct error *error);

/* Fills `slices` for an output of the plan, with a count of 0 if it is not split. Returns an exit status.
 * Release them in any case, and don't move them. */
int split_prepare(struct slices *slices, const struct options *options, gpudsp_client *client,
                  const struct chain *chain, const struct ports *ports, int output, struct error *error);
void split_release(struct slices *slices);
