/* Which share of a job falls to one of several processes. */
#pragma once

#include "client/cli/out/output.h"
#include "client/cli/session.h"

/* Narrows the job and the input to the part that the options name, and fills in `part`. Records are shared
 * out whole, and a lone record by its output. A part may be left with no bytes, and then has no job to run.
 * Returns an exit status.
 */
int share_take(const struct options *options, const struct chain *chain, struct gpudsp_job *job,
               struct input *input, struct part *part, struct error *error);
