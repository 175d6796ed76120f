/* Cuts a running job into shards. */
#pragma once

#include "daemon/schedule/layout.h"

/* Fills in the next shard, if its input is there and its output has room. It must not move until it is given
 * to job_complete(). */
bool job_cut(struct job *job, struct shard *shard);
