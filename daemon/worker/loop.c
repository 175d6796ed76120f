/* A worker's one thread: take messages, start shards, and report those that have finished. */
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "daemon/worker/store.h"
#include "daemon/worker/task.h"

#define BULK_POLL_NS (50 * MICROSECOND_NS)
#define QUICK_SPIN_NS (500 * MICROSECOND_NS) /* after starting a small shard, its end is worth a core */

struct worker {
    const struct device_ops *ops;
    struct device *device;
    struct worker_ready ready;
    struct store store;
    struct task tasks[WORKER_MOST_SHARDS];
    struct list unused, waiting_live, waiting, running;
    int64_t spin_until_ns;
    bool hung_up;
    struct wire_packet incoming, outgoing;
};

static void send_packet(struct wire_packet *packet)
{
    while (packet->bytes && wire_send(WORKER_SOCKET_FD, packet) == -EAGAIN)
        poll(&(struct pollfd){.fd = WORKER_SOCKET_FD, .events = POLLOUT}, 1, -1);
    wire_packet_clear(packet);
}

static void queue(struct worker *worker, const struct wire_message *message)
{
    if (wire_packet_add(&worker->outgoing, message) == 0)
        return;
    send_packet(&worker->outgoing);
    wire_packet_add(&worker->outgoing, message);
}

static void send_text(enum worker_type type, const char *text)
{
    struct wire_packet packet;
    wire_packet_init(&packet);
    wire_packet_add(&packet, &(struct wire_message){.type = type, .tail = text, .tail_bytes = strlen(text)});
    send_packet(&packet);
}

void worker_warn(const char *text)
{
    send_text(WORKER_WARNING, text);
}

/* No cleaning up: a broken driver may hang in it. */
static _Noreturn void die(struct worker *worker, const struct error *error)
{
    send_packet(&worker->outgoing);
    send_text(WORKER_FATAL, error->text);
    _exit(EXIT_FAILURE);
}

/* Acts on what a device's start or poll returned. */
static void settle(struct worker *worker, struct task *task, int status, const struct error *error)
{
    if (status == DEVICE_LOST)
        die(worker, error);
    if (status == 0)
        return;
    struct worker_done done = {.status = status < 0 ? status : 0,
                               .underflow = task->tally.underflow,
                               .clipped = (int64_t)task->tally.clipped,
                               .busy_ns = task->busy_ns};
    if (status > 0 && task->tally.non_finite)
        task_count_non_finite(task, &done);
    queue(worker, &(struct wire_message){.type = WORKER_DONE,
                                         .id = task->id,
                                         WIRE_BODY(done),
                                         .tail = error->text,
                                         .tail_bytes = status < 0 ? strlen(error->text) : 0});
    list_move_last(&worker->unused, &task->link);
}

static void take_shard(struct worker *worker, const struct wire_message *message)
{
    if (list_empty(&worker->unused))
        die(worker, &(struct error){.text = "the daemon sent more shards than a worker holds"});
    struct task *task = CONTAINER_OF(worker->unused.next, struct task, link);
    task->id = message->id;
    task->tally = (struct tally){0};
    task->busy_ns = 0;
    wire_read_body(message, &task->shard, sizeof task->shard);
    assert(task->shard.span_count <= MOST_STAGES &&
           message->tail_bytes == (size_t)task->shard.span_count * sizeof(struct worker_span));
    for (int i = 0; i < task->shard.span_count; i++)
        task->spans[i].order = ((const struct worker_span *)message->tail)[i];
    list_move_last(task->shard.is_live ? &worker->waiting_live : &worker->waiting, &task->link);
}

static void open_device(struct worker *worker, const struct wire_message *message)
{
    struct worker_open options;
    struct error error;
    wire_read_body(message, &options, sizeof options);
    if (worker->ops->open(&options, &worker->device, &worker->ready, &error) < 0)
        die(worker, &error);
    store_init(&worker->store, worker->ops, worker->device);
}

static void handle(struct worker *worker, const struct wire_message *message)
{
    struct error error;
    int64_t bytes;
    switch (message->type) {
    case WORKER_OPEN:
        open_device(worker, message);
        break;
    case WORKER_MEMORY_ADD:
        wire_read_body(message, &bytes, sizeof bytes);
        store_add_memory(&worker->store, message->id, message->fd, bytes);
        break;
    case WORKER_MEMORY_DROP:
        store_drop_memory(&worker->store, message->id);
        break;
    case WORKER_PLAN_ADD:
        if (store_add_plan(&worker->store, message->id, message->fd, &error) < 0)
            die(worker, &error);
        break;
    case WORKER_PLAN_DROP:
        store_drop_plan(&worker->store, message->id);
        break;
    case WORKER_PING:
        queue(worker, &(struct wire_message){.type = WORKER_READY, WIRE_BODY(worker->ready)});
        break;
    default:
        take_shard(worker, message);
    }
}

static void receive(struct worker *worker)
{
    struct wire_message message;
    int status;
    while ((status = wire_receive(WORKER_SOCKET_FD, &worker->incoming)) == 0)
        while (wire_packet_next(&worker->incoming, &message) > 0)
            handle(worker, &message);
    worker->hung_up = status != -EAGAIN;
}

/* Starts shards until one finishes on the spot: a device that computes as it starts has then taken its time,
 * and a live shard may have come in meanwhile. */
static void start_waiting(struct worker *worker)
{
    for (int status = 0; status == 0;) {
        struct list *waiting = list_empty(&worker->waiting_live) ? &worker->waiting : &worker->waiting_live;
        if (list_empty(waiting))
            return;
        struct task *task = CONTAINER_OF(waiting->next, struct task, link);
        struct error error;
        list_move_last(&worker->running, &task->link);
        status = store_resolve(&worker->store, task, &error);
        if (status == 0)
            status = task->shard.is_serial ? task_total(task, &error)
                                           : worker->ops->start(worker->device, task, &error);
        if (status == 0 && (task->shard.is_live || task->shard.is_small))
            worker->spin_until_ns = clock_now_ns() + QUICK_SPIN_NS;
        settle(worker, task, status, &error);
    }
}

static void poll_running(struct worker *worker)
{
    struct error error;
    list_for_each (link, &worker->running) {
        struct task *task = CONTAINER_OF(link, struct task, link);
        settle(worker, task, worker->ops->poll(worker->device, task, &error), &error);
    }
}

static void rest(struct worker *worker)
{
    bool busy = !list_empty(&worker->running);
    if (!list_empty(&worker->waiting) || !list_empty(&worker->waiting_live) ||
        clock_now_ns() < worker->spin_until_ns || (!busy && !list_empty(&worker->store.releasing)))
        return;
    ppoll(&(struct pollfd){.fd = WORKER_SOCKET_FD, .events = POLLIN}, 1,
          busy ? &(struct timespec){.tv_nsec = BULK_POLL_NS} : NULL, NULL);
}

int worker_main(const struct device_ops *ops)
{
    static struct worker the_worker;
    struct worker *worker = &the_worker;
    close(WORKER_PROGRAM_FD);
    prctl(PR_SET_NAME, program_invocation_short_name);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_TIMERSLACK, 5 * MICROSECOND_NS);

    worker->ops = ops;
    struct list *lists[] = {&worker->unused, &worker->waiting_live, &worker->waiting, &worker->running};
    for (size_t i = 0; i < ARRAY_LENGTH(lists); i++)
        list_init(lists[i]);
    for (int i = 0; i < WORKER_MOST_SHARDS; i++) {
        worker->tasks[i].slot = i;
        list_init(&worker->tasks[i].link);
        list_move_last(&worker->unused, &worker->tasks[i].link);
    }
    store_init(&worker->store, ops, NULL);
    wire_packet_init(&worker->incoming);
    wire_packet_init(&worker->outgoing);

    for (receive(worker); !worker->hung_up; receive(worker)) {
        start_waiting(worker);
        poll_running(worker);
        send_packet(&worker->outgoing);
        store_tidy(&worker->store, !list_empty(&worker->running));
        rest(worker);
    }
    if (!worker->device) {
        fputs("gpudspd starts its workers itself; there is nothing to run by hand\n", stderr);
        return EXIT_FAILURE;
    }
    /* With copies in flight, the end of the process is the only safe way to let go. */
    if (!list_empty(&worker->running))
        _exit(EXIT_SUCCESS);
    store_release(&worker->store);
    ops->close(worker->device);
    return EXIT_SUCCESS;
}
