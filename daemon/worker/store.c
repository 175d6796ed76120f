#include "daemon/worker/store.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "daemon/worker/task.h"

#define LONGEST_POSTPONEMENT_NS SECOND_NS

struct held_plan {
    uint64_t id;
    struct mapping image;
    void *state;
    bool loaded;
};

void store_init(struct store *store, const struct device_ops *ops, struct device *device)
{
    *store = (struct store){.ops = ops, .device = device};
    list_init(&store->releasing);
}

void store_release(struct store *store)
{
    for (uint64_t *id; (id = id_map_any(&store->plans));)
        store_drop_plan(store, *id);
    for (uint64_t *id; (id = id_map_any(&store->memories));)
        store_drop_memory(store, *id);
    while (!list_empty(&store->releasing))
        store_tidy(store, false);
}

static void *unmap(void *data)
{
    struct memory *memory = data;
    munmap(memory->data, (size_t)memory->bytes);
    free(memory);
    return NULL;
}

/* The last to let go of a buffer frees its pages, at a tenth of a second a gigabyte: too slow for the loop.
 */
static void free_memory(struct memory *memory)
{
    pthread_t thread;
    list_remove(&memory->link);
    if (memory->bytes > MIB && pthread_create(&thread, NULL, unmap, memory) == 0)
        pthread_detach(thread);
    else
        unmap(memory);
}

/* The daemon says how much to map, since the file may have grown past what it counted. */
void store_add_memory(struct store *store, uint64_t id, int fd, int64_t bytes)
{
    struct memory *memory = malloc(sizeof *memory);
    void *data = memory ? mmap(NULL, (size_t)bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0) : MAP_FAILED;
    if (data == MAP_FAILED) {
        free(memory);
        return;
    }
    /* Clients' samples have no place in our core dumps. */
    madvise(data, (size_t)bytes, MADV_DONTDUMP);
    *memory = (struct memory){.id = id, .data = data, .bytes = bytes};
    list_init(&memory->link);
    if (id_map_add(&store->memories, &memory->id) < 0)
        free_memory(memory);
}

static struct memory *find_memory(const struct store *store, uint64_t id)
{
    uint64_t *found = id_map_find(&store->memories, id);
    return found ? CONTAINER_OF(found, struct memory, id) : NULL;
}

void store_drop_memory(struct store *store, uint64_t id)
{
    struct memory *memory = find_memory(store, id);
    if (!memory)
        return;
    id_map_remove(&store->memories, id);
    if (!memory->device_state) {
        free_memory(memory);
        return;
    }
    if (list_empty(&store->releasing))
        store->releasing_since_ns = clock_now_ns();
    list_move_last(&store->releasing, &memory->link);
}

void store_tidy(struct store *store, bool busy)
{
    if (list_empty(&store->releasing) ||
        (busy && clock_now_ns() - store->releasing_since_ns < LONGEST_POSTPONEMENT_NS))
        return;
    struct memory *memory = CONTAINER_OF(store->releasing.next, struct memory, link);
    if (store->ops->release_memory(store->device, memory))
        free_memory(memory);
}

/* A load that failed for want of memory is tried again for the next shard. */
static int load(struct store *store, struct held_plan *plan, struct error *error)
{
    int status =
        plan->loaded ? 0 : store->ops->load_plan(store->device, plan->image.data, &plan->state, error);
    plan->loaded = status == 0;
    return status;
}

int store_add_plan(struct store *store, uint64_t id, int fd, struct error *error)
{
    struct held_plan *plan = calloc(1, sizeof *plan);
    if (!plan)
        return 0;
    plan->id = id;
    if (mapping_open(&plan->image, fd, INT64_MAX, error) < 0 || id_map_add(&store->plans, &plan->id) < 0) {
        mapping_close(&plan->image);
        free(plan);
        return 0;
    }
    return load(store, plan, error) == DEVICE_LOST ? DEVICE_LOST : 0;
}

static struct held_plan *find_plan(const struct store *store, uint64_t id)
{
    uint64_t *found = id_map_find(&store->plans, id);
    return found ? CONTAINER_OF(found, struct held_plan, id) : NULL;
}

void store_drop_plan(struct store *store, uint64_t id)
{
    struct held_plan *plan = find_plan(store, id);
    if (!plan)
        return;
    id_map_remove(&store->plans, id);
    if (plan->loaded)
        store->ops->unload_plan(store->device, plan->state);
    mapping_close(&plan->image);
    free(plan);
}

int store_resolve(struct store *store, struct task *task, struct error *error)
{
    struct held_plan *plan = find_plan(store, task->shard.plan);
    if (!plan)
        return error_set(error, -ENOMEM, "the worker could not map the job's plan");
    for (struct span *span = task->spans; span < task_spans_end(task); span++) {
        struct memory *memory = find_memory(store, span->order.memory);
        if (!memory)
            return error_set(error, -ENOMEM, "the worker could not map the job's buffers");
        span_find(span, memory);
    }
    int status = load(store, plan, error);
    task->image = plan->image.data;
    task->plan_state = plan->state;
    task_prepare(task);
    return status;
}
