/* A worker's life, and what it does on each of the daemon's messages. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "daemon/worker/runner.h"

struct worker {
    struct hub hub;
    struct store store;
    struct runner runners[RUNNERS];
    pthread_t bulk_thread;
    struct worker_ready ready;
    atomic_bool hung_up;
    struct wire_packet incoming;
};

static void *run_bulk_shards(void *data)
{
    struct worker *worker = data;
    hub_enter_thread(&worker->hub);
    while (!worker->hung_up) {
        runner_step(&worker->runners[RUNNER_BULK]);
        runner_rest(&worker->runners[RUNNER_BULK], -1);
    }
    return NULL;
}

/* The other threads start afterwards, and so inherit the cores that the device chose. */
static void open_device(struct worker *worker, const struct wire_message *message)
{
    struct worker_open options;
    struct error error;
    wire_read_body(message, &options, sizeof options);
    if (worker->hub.ops->open(&options, &worker->hub.device, &worker->ready, &error) < 0)
        hub_die(error.text);
    store_start(&worker->store, &worker->hub);
    worker->bulk_thread = hub_start_thread("bulk", run_bulk_shards, worker);
}

static struct task *take_unused(struct hub *hub)
{
    hub_lock(hub);
    if (list_empty(&hub->unused))
        hub_die("the daemon sent more shards than a worker holds");
    struct task *task = CONTAINER_OF(hub->unused.next, struct task, link);
    list_remove(&task->link);
    hub->held++;
    hub_unlock(hub);
    return task;
}

static void take_shard(struct worker *worker, const struct wire_message *message)
{
    struct task *task = take_unused(&worker->hub);
    struct error error;
    task->id = message->id;
    task->is_cancelled = false;
    task->tally = (struct tally){0};
    task->busy_ns = task->non_finite = task->non_finite_again = 0;
    wire_read_body(message, &task->shard, sizeof task->shard);
    assert(task->shard.span_count <= MOST_STAGES &&
           message->tail_bytes == (size_t)task->shard.span_count * sizeof(struct worker_span));
    for (int i = 0; i < task->shard.span_count; i++)
        task->spans[i].order = ((const struct worker_span *)message->tail)[i];
    if (store_resolve(&worker->store, task, &error) < 0) {
        runner_refuse(&worker->runners[RUNNER_QUICK], task, &error);
    } else if (task->is_quick) {
        runner_add(&worker->runners[RUNNER_QUICK], task);
    } else {
        runner_add(&worker->runners[RUNNER_BULK], task);
        hub_wake(&worker->hub, RUNNER_BULK);
    }
}

/* It may have finished already. */
static void cancel_shard(struct hub *hub, uint64_t id)
{
    for (struct task *task = hub->tasks; task < hub->tasks + WORKER_MOST_SHARDS; task++)
        if (task->id == id)
            task->is_cancelled = true;
    hub_wake(hub, RUNNER_BULK);
}

static void handle(struct worker *worker, const struct wire_message *message)
{
    struct worker_memory memory;
    switch (message->type) {
    case WORKER_OPEN:
        open_device(worker, message);
        break;
    case WORKER_MEMORY_ADD:
        wire_read_body(message, &memory, sizeof memory);
        memories_add(&worker->store.memories, message->id, message->fd, memory);
        break;
    case WORKER_MEMORY_DROP:
        memories_drop(&worker->store.memories, message->id);
        break;
    case WORKER_PLAN_ADD:
        store_add_plan(&worker->store, message->id, message->fd);
        break;
    case WORKER_PLAN_DROP:
        store_drop_plan(&worker->store, message->id);
        break;
    case WORKER_PING:
        store_wait_for_loads(&worker->store);
        hub_send_one(&(struct wire_message){.type = WORKER_READY, WIRE_BODY(worker->ready)});
        break;
    case WORKER_CANCEL:
        cancel_shard(&worker->hub, message->id);
        break;
    default:
        take_shard(worker, message);
    }
}

/* Returns false once the daemon has hung up. */
static bool receive(struct worker *worker)
{
    struct wire_message message;
    int status;
    while ((status = wire_receive(WORKER_SOCKET_FD, &worker->incoming)) == 0)
        while (wire_packet_next(&worker->incoming, &message) > 0)
            handle(worker, &message);
    return status == -EAGAIN;
}

/* With copies in flight, the end of the process is the only safe way to let go; and a load cannot be stopped.
 */
static void close_device(struct worker *worker)
{
    struct hub *hub = &worker->hub;
    hub_lock(hub);
    if (hub->held > 0 || !helper_is_idle(&worker->store.ffts.helper))
        _exit(EXIT_SUCCESS);
    hub_unlock(hub);
    worker->hung_up = true;
    hub_wake(hub, RUNNER_BULK);
    pthread_join(worker->bulk_thread, NULL);
    store_stop(&worker->store);
    hub->ops->close(hub->device);
}

int worker_main(const struct device_ops *ops)
{
    static struct worker the_worker;
    struct worker *worker = &the_worker;
    close(WORKER_PROGRAM_FD);
    prctl(PR_SET_NAME, program_invocation_short_name);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_TIMERSLACK, 5 * MICROSECOND_NS);

    hub_init(&worker->hub, ops);
    for (int kind = 0; kind < RUNNERS; kind++)
        runner_init(&worker->runners[kind], &worker->hub, &worker->store, kind);
    wire_packet_init(&worker->incoming);
    while (receive(worker)) {
        runner_step(&worker->runners[RUNNER_QUICK]);
        runner_rest(&worker->runners[RUNNER_QUICK], WORKER_SOCKET_FD);
    }
    if (!worker->hub.device) {
        fputs("gpudspd starts its workers itself; there is nothing to run by hand\n", stderr);
        return EXIT_FAILURE;
    }
    close_device(worker);
    return EXIT_SUCCESS;
}
