/* A running job's counters: they move as its client feeds it, and as its shards finish. */
#pragma once

#include "daemon/schedule/layout.h"

/* These two take a stream's counters, which may be wrong. */
int job_feed_input(struct job *job, int input, int64_t valid, bool is_finished, struct error *error);
int job_consume_output(struct job *job, int output, int64_t consumed, struct error *error);

/* Takes back a shard from job_cut() that has been done. */
void job_complete(struct job *job, struct shard *shard);

bool job_is_complete(const struct job *job);

/* Whether inputs that meet in a join have turned out to last for different times. */
bool job_has_unequal_inputs(const struct job *job);
