#include "daemon/supervisor/sharing.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"

void sharing_offer(struct worker *worker, struct shared *shared)
{
    uint64_t bit = (uint64_t)1 << worker->index;
    if (shared->workers & bit || !worker->channel)
        return;
    shared->workers |= bit;
    int64_t *loading_until_ns = &worker->pool->scheduler->workers[worker->index].loading_until_ns;
    if (shared->load_ns)
        *loading_until_ns = max64(*loading_until_ns, clock_now_ns()) + shared->load_ns;
    struct worker_memory memory = {shared->bytes, shared->gpu != ANY_DEVICE};
    channel_send(worker->channel,
                 &(struct wire_message){.type = shared->is_plan ? WORKER_PLAN_ADD : WORKER_MEMORY_ADD,
                                        .flags = WIRE_TAKES_FD,
                                        .id = shared->id,
                                        WIRE_BODY(memory),
                                        .fd = shared->fd});
}

void sharing_add(struct pool *pool, struct shared *shared, int fd, int64_t bytes, bool is_plan)
{
    *shared = (struct shared){.id = ++pool->last_id, .fd = fd, .bytes = bytes, .is_plan = is_plan};
    list_init(&shared->link);
    list_move_last(&pool->shared, &shared->link);
}

void sharing_set_warm(struct pool *pool, struct shared *shared, bool is_warm)
{
    shared->is_warm = is_warm;
    for (int i = 0; is_warm && i < pool->count; i++)
        sharing_offer(&pool->workers[i], shared);
}

static void on_file_closed(uv_fs_t *request)
{
    uv_fs_req_cleanup(request);
    free(request);
}

void sharing_withdraw(struct pool *pool, struct shared *shared)
{
    struct wire_message drop = {.type = shared->is_plan ? WORKER_PLAN_DROP : WORKER_MEMORY_DROP,
                                .id = shared->id};
    for (int i = 0; i < pool->count; i++)
        if (shared->workers >> i & 1)
            channel_send(pool->workers[i].channel, &drop);
    list_remove(&shared->link);

    /* The last close of a large file frees its pages, which takes too long for the loop; and that of a GPU's
     * memory calls the driver. */
    uv_fs_t *request = shared->bytes > MIB || shared->gpu != ANY_DEVICE ? malloc(sizeof *request) : NULL;
    if (request)
        uv_fs_close(pool->loop, request, shared->fd, on_file_closed);
    else
        close(shared->fd);
}

void sharing_offer_warm(struct worker *worker)
{
    list_for_each (link, &worker->pool->shared)
        if (CONTAINER_OF(link, struct shared, link)->is_warm)
            sharing_offer(worker, CONTAINER_OF(link, struct shared, link));
}

void sharing_forget(const struct worker *worker)
{
    list_for_each (link, &worker->pool->shared)
        CONTAINER_OF(link, struct shared, link)->workers &= ~((uint64_t)1 << worker->index);
}
