/* The geometry of a plan's last batch, as it was before it ran. Working that out is half of what the daemon
 * spends on a small job, and those tend to come alike. */
#pragma once

#include "daemon/schedule/job.h"

/* It starts as zeros. */
struct last_batch {
    struct job job;
    struct extent extent;
};

/* Takes a batch that has just been attached, unless that has several segments. */
void last_batch_keep(struct last_batch *last, const struct job *job, const struct extent *extent);
void last_batch_release(struct last_batch *last);

/* In place of job_init() and job_attach(), for a batch of the same plan. Returns false unless it differs only
 * in where its regions are. */
bool last_batch_repeat(const struct last_batch *last, struct job *job, const struct extent *extent,
                       struct shard_policy policy, const struct region *inputs, const struct region *outputs);
