#include "daemon/worker/runner.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "daemon/worker/task.h"

#define POLL_NS (50 * MICROSECOND_NS)
#define QUICK_SPIN_NS (500 * MICROSECOND_NS) /* after starting a quick shard, its end is worth a core */

/* So that the daemon replaces some finished shards while others start. With no limit the two take turns. */
#define MOST_STARTS_IN_STEP (WORKER_QUICK_SHARDS / 2)

void runner_init(struct runner *runner, struct hub *hub, struct store *store, enum runner_kind kind)
{
    runner->hub = hub;
    runner->store = store;
    runner->kind = kind;
    list_init(&runner->waiting_live);
    list_init(&runner->waiting);
    list_init(&runner->running);
    wire_packet_init(&runner->outgoing);
}

void runner_add(struct runner *runner, struct task *task)
{
    hub_lock(runner->hub);
    list_move_last(task->shard.is_live ? &runner->waiting_live : &runner->waiting, &task->link);
    hub_unlock(runner->hub);
}

/* ---- Ending ---- */

static void queue(struct runner *runner, const struct wire_message *message)
{
    if (wire_packet_add(&runner->outgoing, message) == 0)
        return;
    hub_send(&runner->outgoing);
    wire_packet_add(&runner->outgoing, message);
}

/* The slot is free before the daemon hears of it, and so may send another shard. */
static void finish(struct runner *runner, struct task *task, const struct error *failure)
{
    struct hub *hub = runner->hub;
    uint64_t id = task->id;
    struct worker_done done = {.status = failure ? failure->code : 0,
                               .underflow = task->tally.underflow,
                               .overflow = task->tally.overflow,
                               .clipped = (int64_t)task->tally.clipped,
                               .non_finite = task->non_finite,
                               .non_finite_again = task->non_finite_again,
                               .busy_ns = task->busy_ns};
    hub_lock(hub);
    store_release_loads(task);
    done.is_loading = store_is_loading(runner->store);
    list_move_last(&hub->unused, &task->link);
    hub->held--;
    hub_unlock(hub);
    queue(runner, &(struct wire_message){.type = WORKER_DONE,
                                         .id = id,
                                         WIRE_BODY(done),
                                         .tail = failure ? failure->text : NULL,
                                         .tail_bytes = failure ? strlen(failure->text) : 0});
}

void runner_refuse(struct runner *runner, struct task *task, const struct error *error)
{
    finish(runner, task, error);
}

/* Acts on what a device's start or poll returned. */
static void settle(struct runner *runner, struct task *task, int status, struct error *error)
{
    if (status > 0 && task->tally.non_finite && task_count_non_finite(runner->hub->ops, task, error) < 0)
        status = error->code;
    if (status == DEVICE_LOST) {
        hub_send(&runner->outgoing);
        hub_die(error->text);
    }
    if (status != 0)
        finish(runner, task, status < 0 ? error : NULL);
}

/* ---- Starting ---- */

/* The first task that has no more to wait for, or NULL. `status` is 1, or why it cannot run. */
static struct task *find_ready(struct list *waiting, int *status, struct error *error)
{
    list_for_each (link, waiting) {
        struct task *task = CONTAINER_OF(link, struct task, link);
        *status = task->is_cancelled ? task_cancelled(error) : store_check_loads(task, error);
        if (*status != 0)
            return task;
    }
    return NULL;
}

static struct task *take_ready(struct runner *runner, int *status, struct error *error)
{
    hub_lock(runner->hub);
    struct task *task = find_ready(&runner->waiting_live, status, error);
    if (!task)
        task = find_ready(&runner->waiting, status, error);
    if (task)
        list_move_last(&runner->running, &task->link);
    runner->may_start_more = task && (!list_empty(&runner->waiting_live) || !list_empty(&runner->waiting));
    hub_unlock(runner->hub);
    return task;
}

static int start(const struct hub *hub, struct task *task, struct error *error)
{
    for (const struct span *span = task->spans; span < task_spans_end(task); span++)
        if (memories_import(hub, span->memory, error) < 0)
            return error->code;
    return task->shard.is_serial ? task_total(hub->ops, task, error)
                                 : hub->ops->start(hub->device, task, error);
}

/* Starts shards until one finishes on the spot: a device that computes as it starts has then taken its time,
 * and a live shard may have come in meanwhile. */
static void start_waiting(struct runner *runner)
{
    struct error error;
    int status = 0;
    for (int count = 0; count < MOST_STARTS_IN_STEP && status == 0; count++) {
        struct task *task = take_ready(runner, &status, &error);
        if (!task)
            return;
        if (status > 0)
            status = start(runner->hub, task, &error);
        if (status == 0 && task->is_quick)
            runner->spin_until_ns = clock_now_ns() + QUICK_SPIN_NS;
        settle(runner, task, status, &error);
    }
}

void runner_step(struct runner *runner)
{
    struct hub *hub = runner->hub;
    struct error error;
    start_waiting(runner);
    list_for_each (link, &runner->running) {
        struct task *task = CONTAINER_OF(link, struct task, link);
        settle(runner, task, hub->ops->poll(hub->device, task, &error), &error);
    }
    hub_send(&runner->outgoing);
}

void runner_rest(struct runner *runner, int fd)
{
    if (runner->may_start_more || clock_now_ns() < runner->spin_until_ns)
        return;
    struct pollfd files[] = {{.fd = runner->hub->wake_fds[runner->kind], .events = POLLIN},
                             {.fd = fd, .events = POLLIN}};
    ppoll(files, ARRAY_LENGTH(files),
          list_empty(&runner->running) ? NULL : &(struct timespec){.tv_nsec = POLL_NS}, NULL);
    if (files[0].revents)
        eventfd_read(files[0].fd, &(eventfd_t){0});
}
