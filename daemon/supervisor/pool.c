#include "daemon/supervisor/pool.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "daemon/supervisor/gpus.h"
#include "daemon/supervisor/log.h"

#define START_TIMEOUT_MS 120000
#define REAP_TIMEOUT_MS 30000
#define EXIT_TIMEOUT_MS 5000
#define WATCH_INTERVAL_MS 100
#define FAILED_AFTER_STARTS 4
#define FIRST_BACKOFF_MS 100
#define LONGEST_BACKOFF_MS 60000
#define LONGEST_CRASH_BACKOFF_MS 1000 /* a crash may be one job's fault, and other jobs are waiting */
#define RECENT_NS (2.0 * SECOND_NS)

/* ---- A worker's end ---- */

static void launch(uv_timer_t *timer);

static void schedule_restart(struct worker *worker)
{
    int attempts = worker->was_ready ? worker->deaths++ : ++worker->failed_starts;
    int64_t delay_ms = attempts ? (int64_t)FIRST_BACKOFF_MS << min64(attempts - 1, 16) : 0;
    delay_ms = min64(delay_ms, worker->was_ready ? LONGEST_CRASH_BACKOFF_MS : LONGEST_BACKOFF_MS);
    if (worker->state != STATE_FAILED) {
        worker->state = worker->failed_starts >= FAILED_AFTER_STARTS ? STATE_FAILED : STATE_STARTING;
        worker->pool->may_have_lost_gpu = true;
        log_line(worker->state == STATE_FAILED ? LOG_ERR : LOG_WARNING, "worker %d (%s) %s: %s",
                 worker->index, worker->device,
                 worker->state == STATE_FAILED ? "has failed, and will be tried again later" : "restarts",
                 worker->last_failure.text);
    }
    worker->counts.restarts++;
    uv_timer_start(&worker->timer, launch, (uint64_t)delay_ms, 0);
}

/* The first cause of a worker's end is the one that is kept. */
#define note_failure(worker, ...)                                                                            \
    ((worker)->is_dying ? (void)0 : error_format(&(worker)->last_failure, -EIO, __VA_ARGS__))

static void stop_listening(struct worker *worker)
{
    channel_close(worker->channel);
    worker->channel = NULL;
    worker->is_dying = true;
    worker->pool->scheduler->workers[worker->index].ready = false;
    worker->state = worker->state == STATE_READY ? STATE_STARTING : worker->state;
}

static void on_process_closed(uv_handle_t *handle)
{
    free(handle);
}

static void forget_process(struct worker *worker)
{
    if (worker->process)
        uv_close((uv_handle_t *)worker->process, on_process_closed);
    worker->process = NULL;
    if (worker->pool->stopping)
        uv_close((uv_handle_t *)&worker->timer, NULL);
}

/* A process stuck in the driver may still be writing to its shards' output, so they cannot run again. */
static void on_unreaped(uv_timer_t *timer)
{
    struct worker *worker = timer->data;
    struct pool *pool = worker->pool;
    error_format(&worker->last_failure, -EIO,
                 "the worker of %s was killed but will not end; the driver may be hung", worker->device);
    log_line(LOG_ERR, "%s", worker->last_failure.text);
    worker->state = STATE_FAILED;
    pool->may_have_lost_gpu = true;
    list_for_each (link, &pool->scheduler->workers[worker->index].tasks)
        pool->owner.on_shard(pool->owner.data, CONTAINER_OF(link, struct sched_task, link), NULL,
                             &worker->last_failure);
    scheduler_worker_lost(pool->scheduler, worker->index);
    if (pool->stopping)
        forget_process(worker);
}

static void kill_worker(struct worker *worker)
{
    stop_listening(worker);
    uv_process_kill(worker->process, SIGKILL);
    uv_timer_start(&worker->timer, on_unreaped, worker->pool->stopping ? EXIT_TIMEOUT_MS : REAP_TIMEOUT_MS,
                   0);
}

static void on_deadline(uv_timer_t *timer)
{
    struct worker *worker = timer->data;
    note_failure(worker, "it was not ready after %d s", START_TIMEOUT_MS / 1000);
    kill_worker(worker);
}

static void on_process_exit(uv_process_t *process, int64_t status, int signal)
{
    struct worker *worker = process->data;
    struct pool *pool = worker->pool;
    worker->has_exited = true;
    channel_drain(worker->channel);
    if (!worker->is_dying || worker->last_failure.code == -ECONNRESET) {
        worker->is_dying = false;
        if (signal)
            note_failure(worker, "it was ended by signal %d (%s)", signal, strsignal(signal));
        else
            note_failure(worker, "it exited with status %d", (int)status);
    }
    stop_listening(worker);
    scheduler_worker_lost(pool->scheduler, worker->index);
    sharing_forget(worker);
    forget_process(worker);
    if (!pool->stopping)
        schedule_restart(worker);
}

static void on_channel_end(void *data, int code)
{
    struct worker *worker = data;
    bool hung_up = code == -ECONNRESET || code == -EPIPE;
    if (!worker->is_dying)
        error_format(&worker->last_failure, hung_up ? -ECONNRESET : -EIO, "its connection failed: %s",
                     strerror(-code));
    if (worker->has_exited)
        stop_listening(worker);
    else
        kill_worker(worker);
}

/* ---- A worker's life ---- */

static double fading(const struct worker_counts *counts, int64_t now_ns)
{
    return exp((double)(counts->recent_at_ns - now_ns) / RECENT_NS);
}

void worker_recent_rates(const struct worker *worker, double *load, double *bytes_per_second)
{
    double left = fading(&worker->counts, clock_now_ns());
    *load = fmin(1, worker->counts.recent_busy_ns * left / RECENT_NS);
    *bytes_per_second = worker->counts.recent_bytes * left / RECENT_NS * SECOND_NS;
}

static void count_shard(struct worker_counts *counts, int64_t bytes, int64_t busy_ns, int64_t now_ns)
{
    double left = fading(counts, now_ns);
    counts->shards++;
    counts->bytes += bytes;
    counts->busy_ns += busy_ns;
    counts->recent_bytes = counts->recent_bytes * left + (double)bytes;
    counts->recent_busy_ns = counts->recent_busy_ns * left + (double)busy_ns;
    counts->recent_at_ns = now_ns;
}

static void on_done(struct worker *worker, const struct wire_message *message)
{
    struct pool *pool = worker->pool;
    struct sched_task *task = scheduler_find(pool->scheduler, worker->index, message->id);
    struct worker_done done;
    struct error failure;
    if (!task)
        return;
    int64_t now_ns = clock_now_ns();
    wire_read_body(message, &done, sizeof done);
    if (done.status < 0)
        error_format(&failure, done.status, "%s: %.*s", worker->device, (int)message->tail_bytes,
                     (const char *)message->tail);
    worker->deaths = 0;
    count_shard(&worker->counts, task->shard.bytes, done.busy_ns, now_ns);
    pool->owner.on_shard(pool->owner.data, task, &done, done.status < 0 ? &failure : NULL);
    scheduler_complete(pool->scheduler, task, done.busy_ns, now_ns);
    struct sched_worker *scheduled = &pool->scheduler->workers[worker->index];
    if (!done.is_loading && !scheduler_held(scheduled))
        scheduled->loading_until_ns = 0;
}

static void on_ready(struct worker *worker, const struct wire_message *message)
{
    wire_read_body(message, &worker->about, sizeof worker->about);
    uv_timer_stop(&worker->timer);
    worker->state = STATE_READY;
    worker->was_ready = true;
    worker->failed_starts = 0;
    worker->pool->scheduler->workers[worker->index].ready = true;
    if (worker->is_cuda)
        gpus_note_worker(worker);
    log_line(LOG_INFO, "worker %d (%s) is ready: %s, pid %d", worker->index, worker->device,
             worker->about.name, worker->process->pid);
}

static void on_message(void *data, struct wire_message *message)
{
    struct worker *worker = data;
    int length = (int)message->tail_bytes;
    if (message->type == WORKER_DONE) {
        on_done(worker, message);
    } else if (message->type == WORKER_READY) {
        on_ready(worker, message);
    } else if (message->type == WORKER_WARNING) {
        log_line(LOG_WARNING, "worker %d (%s): %.*s", worker->index, worker->device, length,
                 (const char *)message->tail);
    } else {
        note_failure(worker, "%.*s", length, (const char *)message->tail);
        worker->is_dying = true;
        on_channel_end(worker, -EIO);
    }
}

/* The file stays open, so that an upgrade on disk never gives this daemon a worker of another release. */
static int open_program(struct worker *worker, struct error *error)
{
    struct worker_program *program = &worker->pool->programs[worker->is_cuda];
    const char *relative =
        worker->is_cuda ? WORKER_FOLDER "gpudsp-worker-cuda" : WORKER_FOLDER "gpudsp-worker-cpu";
    if (program->fd >= 0)
        return 0;
    if (io_path_beside_program(relative, program->path) < 0)
        return error_from_errno(error, "cannot find its program");
    program->fd = open(program->path, O_RDONLY | O_CLOEXEC);
    return program->fd < 0 ? error_from_errno(error, "cannot start %s", program->path) : 0;
}

static int spawn(struct worker *worker, int socket)
{
    struct worker_program *program = &worker->pool->programs[worker->is_cuda];
    if (open_program(worker, &worker->last_failure) < 0)
        return worker->last_failure.code;
    uv_stdio_container_t files[] = {{.flags = UV_IGNORE},
                                    {.flags = UV_INHERIT_FD, .data.fd = STDERR_FILENO},
                                    {.flags = UV_INHERIT_FD, .data.fd = STDERR_FILENO},
                                    [WORKER_SOCKET_FD] = {.flags = UV_INHERIT_FD, .data.fd = socket},
                                    [WORKER_PROGRAM_FD] = {.flags = UV_INHERIT_FD, .data.fd = program->fd}};
    /* Detached, so that a Ctrl-C meant for the daemon leaves its workers to drain. */
    uv_process_options_t options = {.exit_cb = on_process_exit,
                                    .file = WORKER_PROGRAM_PATH,
                                    .args = (char *[]){program->path, worker->device, NULL},
                                    .flags = UV_PROCESS_DETACHED,
                                    .stdio_count = ARRAY_LENGTH(files),
                                    .stdio = files};
    if (!(worker->process = malloc(sizeof *worker->process)))
        return error_from_errno(&worker->last_failure, "cannot start it");
    worker->process->data = worker;
    int status = uv_spawn(worker->pool->loop, worker->process, &options);
    if (status == 0)
        return 0;
    forget_process(worker);
    return error_set(&worker->last_failure, status, "cannot start %s: %s", program->path,
                     uv_strerror(status));
}

static void introduce(struct worker *worker)
{
    struct worker_open options = worker->pool->options;
    snprintf(options.device, sizeof options.device, "%s",
             worker->is_cuda ? strchr(worker->device, ':') + 1 : "");
    channel_send(worker->channel, &(struct wire_message){.type = WORKER_OPEN, WIRE_BODY(options)});
    sharing_offer_warm(worker);
    channel_send(worker->channel, &(struct wire_message){.type = WORKER_PING});
}

static void launch(uv_timer_t *timer)
{
    struct worker *worker = timer->data;
    int pair[2];
    worker->was_ready = worker->is_dying = worker->has_exited = false;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0) {
        error_from_errno(&worker->last_failure, "cannot make its socket");
        schedule_restart(worker);
        return;
    }
    int status = spawn(worker, pair[1]);
    close(pair[1]);
    if (status < 0) {
        close(pair[0]);
        schedule_restart(worker);
        return;
    }
    struct channel_owner owner = {.data = worker, .on_message = on_message, .on_end = on_channel_end};
    worker->channel = channel_open(worker->pool->loop, pair[0], owner, worker->pool->unsent);
    uv_timer_start(&worker->timer, on_deadline, START_TIMEOUT_MS, 0);
    introduce(worker);
}

/* ---- The pool ---- */

static bool is_overdue(const struct worker *worker)
{
    const struct pool *pool = worker->pool;
    return worker->channel &&
           scheduler_is_overdue(pool->scheduler, worker->index, pool->shard_timeout_ns, clock_now_ns());
}

/* Runs only while there are shards in flight, so an idle daemon never wakes. */
static void on_watch(uv_timer_t *timer)
{
    struct pool *pool = timer->data;
    int held = 0;
    for (struct worker *worker = pool->workers; worker < pool->workers + pool->count; worker++) {
        /* It may be the daemon that was held up, with the answer waiting. */
        if (is_overdue(worker))
            channel_drain(worker->channel);
        if (is_overdue(worker)) {
            note_failure(worker, "it held a shard for longer than shard_timeout");
            kill_worker(worker);
        }
        held += scheduler_held(&pool->scheduler->workers[worker->index]);
    }
    if (!held)
        uv_timer_stop(timer);
}

void pool_send(struct pool *pool, const struct sched_task *task, struct shared *const *needs, int need_count)
{
    struct worker *worker = &pool->workers[task->worker];
    for (int i = 0; i < need_count; i++)
        sharing_offer(worker, needs[i]);
    channel_send(worker->channel, &(struct wire_message){.type = WORKER_SHARD,
                                                         .id = task->id,
                                                         WIRE_BODY(task->shard.order),
                                                         .tail = task->shard.spans,
                                                         .tail_bytes = (size_t)task->shard.order.span_count *
                                                                       sizeof *task->shard.spans});
    if (!uv_is_active((uv_handle_t *)&pool->watch))
        uv_timer_start(&pool->watch, on_watch, WATCH_INTERVAL_MS, WATCH_INTERVAL_MS);
}

void pool_cancel(struct pool *pool, const struct sched_job *job)
{
    for (int i = 0; i < pool->count; i++) {
        list_for_each (link, &pool->scheduler->workers[i].tasks) {
            const struct sched_task *task = CONTAINER_OF(link, struct sched_task, link);
            if (task->job == job)
                channel_send(pool->workers[i].channel,
                             &(struct wire_message){.type = WORKER_CANCEL, .id = task->id});
        }
    }
}

void pool_start(struct pool *pool, const struct device_list *devices)
{
    pool->count = devices->count;
    pool->programs[false].fd = pool->programs[true].fd = -1;
    list_init(&pool->shared);
    scheduler_init(pool->scheduler, pool->count);
    uv_timer_init(pool->loop, &pool->watch);
    pool->watch.data = pool;
    for (int i = 0; i < pool->count; i++) {
        struct worker *worker = &pool->workers[i];
        *worker = (struct worker){.pool = pool, .index = i, .is_cuda = strcmp(devices->names[i], "cpu") != 0};
        memcpy(worker->device, devices->names[i], sizeof worker->device);
        pool->scheduler->workers[i].flops_per_ns = worker->is_cuda ? 5000 : 5;
        pool->scheduler->workers[i].bytes_per_ns = worker->is_cuda ? 40 : 4;
        uv_timer_init(pool->loop, &worker->timer);
        worker->timer.data = worker;
        uv_timer_start(&worker->timer, launch, 0, 0);
    }
}

/* A worker that is ready and idle is left to end by itself when its socket closes. */
void pool_stop(struct pool *pool)
{
    pool->stopping = true;
    for (size_t i = 0; i < ARRAY_LENGTH(pool->programs); i++)
        if (pool->programs[i].fd >= 0)
            close(pool->programs[i].fd);
    uv_close((uv_handle_t *)&pool->watch, NULL);
    for (struct worker *worker = pool->workers; worker < pool->workers + pool->count; worker++) {
        if (!worker->process) {
            forget_process(worker);
        } else if (worker->state != STATE_READY || scheduler_held(&pool->scheduler->workers[worker->index])) {
            kill_worker(worker);
        } else {
            stop_listening(worker);
            uv_timer_start(&worker->timer, on_deadline, EXIT_TIMEOUT_MS, 0);
        }
    }
}

int pool_count_in_state(const struct pool *pool, enum worker_state state)
{
    int count = 0;
    for (int i = 0; i < pool->count; i++)
        count += pool->workers[i].state == state;
    return count;
}
