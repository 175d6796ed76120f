#include "daemon/worker/store.h"

#include <stdlib.h>

#include "daemon/worker/task.h"

struct held_plan {
    uint64_t id;
    struct mapping image;
    struct load load;
    bool is_dropped;
};

/* ---- Plans ---- */

static void load_or_unload(struct helper *helper, struct list *chore)
{
    struct hub *hub = helper->hub;
    struct held_plan *plan = CONTAINER_OF(chore, struct held_plan, load.chore);
    if (plan->is_dropped) {
        hub_unlock(hub);
        if (plan->load.status == LOAD_DONE && hub->ops->unload_plan)
            hub->ops->unload_plan(hub->device, plan->load.state);
        mapping_close(&plan->image);
        free(plan);
        hub_lock(hub);
        return;
    }
    struct error error;
    void *state = NULL;
    hub_unlock(hub);
    int status = hub->ops->load_plan ? hub->ops->load_plan(hub->device, plan->image.data, &state, &error) : 0;
    hub_lock(hub);
    load_finish(&plan->load, hub, status, state, &error);
}

void store_add_plan(struct store *store, uint64_t id, int fd)
{
    struct held_plan *plan = calloc(1, sizeof *plan);
    if (!plan)
        return;
    plan->id = id;
    if (mapping_open(&plan->image, fd, INT64_MAX, &(struct error){0}) < 0 ||
        id_map_add(&store->plans, &plan->id) < 0) {
        mapping_close(&plan->image);
        free(plan);
        return;
    }
    const struct plan_image *image = plan->image.data;
    load_init(&plan->load);
    hub_lock(store->hub);
    load_request(&plan->load, &store->plan_helper, false);
    for (int k = 0; k < image->graph.count; k++)
        if (store->hub->ops->needs_fft(&image->stages[k]))
            fft_cache_foresee(&store->ffts, image->stages[k].fft_size);
    hub_unlock(store->hub);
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
    hub_lock(store->hub);
    plan->is_dropped = true;
    helper_add(&store->plan_helper, &plan->load.chore, false);
    hub_unlock(store->hub);
}

/* ---- The whole ---- */

void store_start(struct store *store, struct hub *hub)
{
    store->hub = hub;
    memories_start(&store->memories, hub);
    fft_cache_start(&store->ffts, hub);
    helper_start(&store->plan_helper, hub, "plans", load_or_unload);
}

void store_stop(struct store *store)
{
    for (uint64_t *id; (id = id_map_any(&store->plans));)
        store_drop_plan(store, *id);
    helper_stop(&store->plan_helper);
    fft_cache_stop(&store->ffts);
    memories_stop(&store->memories);
}

void store_wait_for_loads(struct store *store)
{
    hub_lock(store->hub);
    helper_wait_until_idle(&store->plan_helper);
    helper_wait_until_idle(&store->ffts.helper);
    hub_unlock(store->hub);
}

bool store_is_loading(const struct store *store)
{
    return !helper_is_idle(&store->plan_helper) || !helper_is_idle(&store->ffts.helper);
}

/* ---- Tasks ---- */

static int request_loads(struct store *store, struct task *task, struct held_plan *plan, struct error *error)
{
    const struct subgraph *subgraph = &task->subgraph;
    task->plan_load = &plan->load;
    load_request(&plan->load, &store->plan_helper, task->shard.is_live);
    for (int i = subgraph->given_count; i < subgraph->count; i++) {
        int stage = subgraph->members[i];
        if (!store->hub->ops->needs_fft(&subgraph->stages[stage]))
            continue;
        struct load *load =
            fft_cache_take(&store->ffts, subgraph->stages[stage].fft_size, task->shard.is_live);
        if (!load)
            return error_set(error, -ENOMEM, "the worker is out of memory");
        task->fft_loads[task->fft_count++] = (struct fft_load){stage, load};
    }
    for (struct span *span = task->spans; task->is_quick && span < task_spans_end(task); span++)
        memories_count_quick_use(&store->memories, span->memory);
    return 0;
}

int store_resolve(struct store *store, struct task *task, struct error *error)
{
    const struct device_ops *ops = store->hub->ops;
    struct held_plan *plan = find_plan(store, task->shard.plan);
    if (!plan)
        return error_set(error, -ENOMEM, "the worker could not map the job's plan");
    bool awaits_import = false;
    for (struct span *span = task->spans; span < task_spans_end(task); span++) {
        struct memory *memory = memories_find(&store->memories, span->order.memory);
        if (!memory)
            return error_set(error, -ENOMEM, "the worker could not map the job's buffers");
        span_find(span, memory);
        awaits_import |= memory_awaits_import(memory);
    }
    task->image = plan->image.data;
    task_prepare(task);
    task->is_quick = task->shard.is_quick && !awaits_import &&
                     (task->shard.is_serial || !ops->can_be_quick || ops->can_be_quick(task));
    hub_lock(store->hub);
    int status = request_loads(store, task, plan, error);
    hub_unlock(store->hub);
    return status;
}

static int check_load(const struct load *load, void **state, struct error *error)
{
    *state = load->state;
    if (load->status != LOAD_ABSENT)
        return load->status == LOAD_DONE;
    *error = load->error;
    return error->code;
}

int store_check_loads(struct task *task, struct error *error)
{
    int status = check_load(task->plan_load, &task->plan_state, error);
    for (int i = 0; status > 0 && i < task->fft_count; i++)
        status = check_load(task->fft_loads[i].load, &task->ffts[task->fft_loads[i].stage], error);
    return status;
}

void store_release_loads(struct task *task)
{
    while (task->fft_count > 0)
        fft_cache_give_back(task->fft_loads[--task->fft_count].load);
}
