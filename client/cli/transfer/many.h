/* gpudsp run --out-dir: many files, a few at a time, so that the devices work on one while the next is read.
 */
#pragma once

#include "client/cli/transfer/transfer.h"

/* `extension` starts with its dot. Returns an exit status. */
int many_run(const struct options *options, const struct chain *chain, const char *extension,
             struct error *error);
