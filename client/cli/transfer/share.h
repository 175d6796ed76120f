/* Which share of a job falls to one of several processes. */
#pragma once

#include "client/cli/out/part.h"
#include "client/cli/transfer/ports.h"

/* Narrows the job and the inputs to the part that the options name, and fills in a part for each output.
 * Records are shared out whole, and a lone record by the items of each output. A part may be left with no
 * bytes; if all are, there is no job to run. Returns an exit status. */
int share_take(const struct options *options, const struct chain *chain, struct ports *ports,
               struct ports_job *job, struct part *parts, struct error *error);
