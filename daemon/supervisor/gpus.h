/* Which workers are on which GPU. The daemon numbers GPUs from 1, as workers first report them. That is not
 * CUDA's ordinal, which differs between processes. */
#pragma once

#include "daemon/supervisor/workers.h"

/* Call when a GPU's worker has said which that is. */
void gpus_note_worker(struct worker *worker);

/* The number of a GPU that a client has memory on; -EAGAIN while a worker that may be on it is starting; or
 * -ENODEV. */
int gpus_find(const struct pool *pool, struct gpu_uuid uuid, struct error *error);

/* Fails unless the GPU has a worker that is running, or soon will be. ANY_DEVICE passes. */
int gpus_check_working(const struct pool *pool, int gpu, struct error *error);
