#include "daemon/supervisor/gpus.h"

static int number_of(const struct pool *pool, struct gpu_uuid uuid)
{
    for (int i = 0; i < pool->gpu_count; i++)
        if (memcmp(&pool->gpus[i], &uuid, sizeof uuid) == 0)
            return 1 + i;
    return ANY_DEVICE;
}

/* A worker that was named by an ordinal may come back on another GPU, if one has dropped out. */
void gpus_note_worker(struct worker *worker)
{
    struct pool *pool = worker->pool;
    if (number_of(pool, worker->about.uuid) == ANY_DEVICE && pool->gpu_count < MOST_WORKERS)
        pool->gpus[pool->gpu_count++] = worker->about.uuid;
    pool->scheduler->workers[worker->index].gpu = number_of(pool, worker->about.uuid);
    pool->may_have_lost_gpu = true;
}

int gpus_find(const struct pool *pool, struct gpu_uuid uuid, struct error *error)
{
    int gpu = number_of(pool, uuid);
    if (gpu != ANY_DEVICE)
        return gpu;
    for (const struct worker *worker = pool->workers; worker < pool->workers + pool->count; worker++)
        if (worker->is_cuda && worker->state == STATE_STARTING &&
            pool->scheduler->workers[worker->index].gpu == ANY_DEVICE)
            return error_set(error, -EAGAIN, "the worker of %s is still starting", worker->device);
    error_format(error, -ENODEV, "the memory is on %s, but the daemon works on %s", gpu_uuid_text(uuid).text,
                 pool->gpu_count == 0   ? "no GPU"
                 : pool->gpu_count == 1 ? "another GPU: "
                                        : "other GPUs: ");
    for (int i = 0; i < pool->gpu_count; i++)
        error_append(error, "%s%s", i ? ", " : "", gpu_uuid_text(pool->gpus[i]).text);
    return -ENODEV;
}

int gpus_check_working(const struct pool *pool, int gpu, struct error *error)
{
    const char *cause = "it has dropped out";
    if (gpu == ANY_DEVICE)
        return 0;
    for (int i = 0; i < pool->count; i++) {
        if (pool->scheduler->workers[i].gpu != gpu)
            continue;
        if (pool->workers[i].state != STATE_FAILED)
            return 0;
        cause = pool->workers[i].last_failure.text;
    }
    return error_set(error, -ENODEV, "the job's memory is on %s, which is not working (%s)",
                     gpu_uuid_text(pool->gpus[gpu - 1]).text, cause);
}
