#include "daemon/schedule/scheduler.h"

#include <stdlib.h>

#include "base/clock.h"
#include "daemon/schedule/cut.h"
#include "daemon/schedule/flow.h"

/* While batch work waits, live work gets nine parts of the time to its one, in bursts of at most this. */
#define LIVE_PARTS 9
#define LIVE_BURST_NS (250 * MILLISECOND_NS)

/* Beyond two shards, a worker's live or small lane holds no more work than this, or it would not be quick. */
#define QUICK_BACKLOG_NS MILLISECOND_NS

/* In comparing workers, this much work weighs as much as one more shard. */
#define LONG_SHARD_NS (100 * MILLISECOND_NS)

/* A user who can use only some devices falls behind the others, and is owed no more than about this. */
#define MOST_CREDIT_NS (500 * MILLISECOND_NS)

/* How wrong an estimate may be before it counts against the timeout. */
#define ESTIMATE_MARGIN 4

void scheduler_init(struct scheduler *scheduler, int worker_count)
{
    *scheduler = (struct scheduler){.worker_count = worker_count};
    for (int i = 0; i < worker_count; i++)
        list_init(&scheduler->workers[i].tasks);
    for (int priority = 0; priority < PRIORITIES; priority++)
        list_init(&scheduler->users[priority]);
    list_init(&scheduler->suspects);
    list_init(&scheduler->changed);
}

void scheduler_release(struct scheduler *scheduler)
{
    free(scheduler->spare);
    scheduler->spare = NULL;
}

void scheduler_init_user(struct sched_user *user)
{
    *user = (struct sched_user){0};
    for (int priority = 0; priority < PRIORITIES; priority++)
        list_init(&user->link[priority]);
    for (int gpu = ANY_DEVICE; gpu <= MOST_WORKERS; gpu++)
        for (int queue = 0; queue < QUEUES; queue++)
            list_init(&user->queues[gpu][queue]);
}

/* ---- Jobs ---- */

static enum priority priority_of(const struct sched_job *job)
{
    return job->queue == QUEUE_LIVE ? PRIORITY_LIVE : PRIORITY_BATCH;
}

static enum queue choose_queue(const struct job *job)
{
    if (job->policy.is_live)
        return job_can_be_quick(job) ? QUEUE_LIVE : QUEUE_BULK;
    return job_is_small(job) ? QUEUE_SMALL : QUEUE_BULK;
}

static void enqueue(struct scheduler *scheduler, struct sched_job *job)
{
    job->turn = ++scheduler->last_turn;
    list_move_last(&job->user->queues[job->gpu][job->queue], &job->link);
}

void scheduler_add(struct scheduler *scheduler, struct sched_job *job, struct sched_user *user)
{
    job->id = ++scheduler->last_id;
    job->user = user;
    user->highest_gpu = (int)max64(user->highest_gpu, job->gpu);
    job->queue = choose_queue(&job->job);
    list_init(&job->link);
    list_init(&job->changed_link);
    scheduler_wake(scheduler, job);
}

void scheduler_wake(struct scheduler *scheduler, struct sched_job *job)
{
    struct sched_user *user = job->user;
    enum priority priority = priority_of(job);
    list_move_last(&scheduler->changed, &job->changed_link);
    if (job->stopped || job_is_complete(&job->job)) {
        list_remove(&job->link);
        return;
    }
    if (!list_linked(&job->link))
        enqueue(scheduler, job);
    if (!list_linked(&user->link[priority])) {
        user->spent_ns[priority] = max64(user->spent_ns[priority], scheduler->level_ns[priority]);
        list_move_last(&scheduler->users[priority], &user->link[priority]);
    }
}

static void free_task(struct scheduler *scheduler, struct sched_task *task)
{
    struct sched_job *job = task->job;
    job->tasks--;
    list_remove(&task->link);
    list_remove(&task->shard.link);
    free(scheduler->spare);
    scheduler->spare = task;
    scheduler_wake(scheduler, job);
}

void scheduler_stop(struct scheduler *scheduler, struct sched_job *job)
{
    job->stopped = true;
    list_for_each (link, &scheduler->suspects)
        if (CONTAINER_OF(link, struct sched_task, link)->job == job)
            free_task(scheduler, CONTAINER_OF(link, struct sched_task, link));
    scheduler_wake(scheduler, job);
}

bool scheduler_job_is_over(const struct sched_job *job)
{
    return job->tasks == 0 && (job->stopped || job_is_complete(&job->job));
}

struct sched_job *scheduler_take_changed(struct scheduler *scheduler)
{
    struct list *link = scheduler->changed.next;
    if (link == &scheduler->changed)
        return NULL;
    list_remove(link);
    return CONTAINER_OF(link, struct sched_job, changed_link);
}

/* ---- Accounts ---- */

/* A task is charged its estimate as it is sent, and the difference when it comes back. */
static void charge(struct scheduler *scheduler, const struct sched_job *job, int64_t ns)
{
    job->user->spent_ns[priority_of(job)] += ns;
    if (job->queue == QUEUE_LIVE)
        scheduler->live_allowance_ns -= ns;
}

static void earn_live_allowance(struct scheduler *scheduler, int64_t ns)
{
    int64_t most_ns = LIVE_BURST_NS * scheduler->worker_count;
    scheduler->live_allowance_ns = clamp64(scheduler->live_allowance_ns + ns, -most_ns, most_ns);
}

/* A batch shard that has its worker to itself earns as it runs, since it may be seconds before it ends. */
static void earn_until(struct scheduler *scheduler, int64_t now_ns)
{
    int64_t passed_ns = now_ns - scheduler->earned_until_ns;
    scheduler->earned_until_ns = now_ns;
    for (int i = 0; i < scheduler->worker_count; i++) {
        struct sched_worker *worker = &scheduler->workers[i];
        if (worker->batch_tasks > 0 && worker->held[LANE_LIVE] == 0) {
            worker->prepaid_ns += passed_ns;
            earn_live_allowance(scheduler, LIVE_PARTS * passed_ns);
        }
    }
}

/* The workers that live work may go to: with its allowance spent, only those where it holds up no batch. */
static uint64_t open_to_live(struct scheduler *scheduler)
{
    uint64_t with_batch = 0;
    for (int i = 0; i < scheduler->worker_count; i++)
        with_batch |= (uint64_t)(scheduler->workers[i].batch_tasks > 0) << i;
    if (!with_batch)
        scheduler->live_allowance_ns = LIVE_BURST_NS * scheduler->worker_count;
    return scheduler->live_allowance_ns > 0 ? UINT64_MAX : ~with_batch;
}

static struct sched_task *assign(struct scheduler *scheduler, struct sched_task *task, int index,
                                 enum lane lane, int64_t now_ns)
{
    struct sched_worker *worker = &scheduler->workers[index];
    task->id = ++scheduler->last_id;
    task->shard.order.job = task->job->id;
    task->worker = index;
    task->lane = lane;
    task->sent_ns = now_ns;
    task->estimate_ns = (int64_t)fmax(task->shard.flops / worker->flops_per_ns,
                                      (double)task->shard.bytes / worker->bytes_per_ns);
    worker->held[lane]++;
    worker->held_ns[lane] += task->estimate_ns;
    worker->batch_tasks += task->job->queue != QUEUE_LIVE;
    list_move_last(&worker->tasks, &task->link);
    charge(scheduler, task->job, task->estimate_ns);
    return task;
}

static void take_back(struct scheduler *scheduler, struct sched_task *task, int64_t busy_ns)
{
    struct sched_worker *worker = &scheduler->workers[task->worker];
    task->job->on_trial &= !task->suspect;
    worker->held[task->lane]--;
    worker->held_ns[task->lane] -= task->estimate_ns;
    charge(scheduler, task->job, busy_ns - task->estimate_ns);
    if (task->job->queue != QUEUE_LIVE) {
        earn_live_allowance(scheduler, LIVE_PARTS * max64(0, busy_ns - worker->prepaid_ns));
        worker->batch_tasks--;
        worker->prepaid_ns = worker->batch_tasks ? max64(0, worker->prepaid_ns - busy_ns) : 0;
    }
}

/* ---- Choosing ---- */

static uint64_t ready_workers(const struct scheduler *scheduler)
{
    uint64_t set = 0;
    for (int i = 0; i < scheduler->worker_count; i++) {
        const struct sched_worker *worker = &scheduler->workers[i];
        bool on_trial =
            !list_empty(&worker->tasks) && CONTAINER_OF(worker->tasks.next, struct sched_task, link)->suspect;
        set |= (uint64_t)(worker->ready && !on_trial) << i;
    }
    return set;
}

/* The workers that may run a job which needs this GPU, whether or not they are ready. */
static uint64_t workers_for(const struct scheduler *scheduler, int gpu)
{
    uint64_t set = gpu == ANY_DEVICE ? UINT64_MAX : 0;
    for (int i = 0; gpu != ANY_DEVICE && i < scheduler->worker_count; i++)
        set |= (uint64_t)(scheduler->workers[i].gpu == gpu) << i;
    return set;
}

static uint64_t with_room(const struct scheduler *scheduler, uint64_t set, enum lane lane)
{
    for (int i = 0; i < scheduler->worker_count; i++) {
        const struct sched_worker *worker = &scheduler->workers[i];
        int held = worker->held[lane];
        bool full = lane == LANE_BULK ? held == WORKER_BULK_SHARDS
                                      : held == WORKER_QUICK_SHARDS ||
                                            (held >= 2 && worker->held_ns[lane] > QUICK_BACKLOG_NS);
        set &= ~((uint64_t)full << i);
    }
    return set;
}

static int64_t held_ns(const struct sched_worker *worker)
{
    return worker->held_ns[LANE_LIVE] + worker->held_ns[LANE_SMALL] + worker->held_ns[LANE_BULK];
}

/* The worker of a non-empty set that holds least; among equals, a preferred one. */
static int least_loaded(const struct scheduler *scheduler, uint64_t set, uint64_t preferred)
{
    int best = 0;
    int64_t best_load = INT64_MAX;
    for (int i = 0; i < scheduler->worker_count; i++) {
        const struct sched_worker *worker = &scheduler->workers[i];
        int64_t load = 2 * (scheduler_held(worker) + held_ns(worker) / LONG_SHARD_NS) + !(preferred >> i & 1);
        if (set >> i & 1 && load < best_load) {
            best = i;
            best_load = load;
        }
    }
    return best;
}

/* The first that one of the workers in `set` may run. */
static struct sched_task *first_suspect(struct scheduler *scheduler, uint64_t set)
{
    list_for_each (link, &scheduler->suspects) {
        struct sched_task *task = CONTAINER_OF(link, struct sched_task, link);
        if (!task->job->on_trial && set & workers_for(scheduler, task->job->gpu))
            return task;
    }
    return NULL;
}

/* Sends the first suspect to an empty worker, or else takes one out of `workers` so that it empties. If
 * there is a choice, that is not one which it has already killed: the fault may be the device's. */
static struct sched_task *next_suspect(struct scheduler *scheduler, uint64_t *workers, int64_t now_ns)
{
    struct sched_task *task = first_suspect(scheduler, *workers);
    if (!task)
        return NULL;
    uint64_t allowed = workers_for(scheduler, task->job->gpu), untried = 0;
    for (int i = 0; i < scheduler->worker_count; i++)
        untried |= (uint64_t)scheduler->workers[i].ready << i & allowed & ~task->fatal_to;
    uint64_t set = (untried ? untried : allowed) & *workers;
    if (!set)
        return NULL;
    int index = least_loaded(scheduler, set, 0);
    *workers &= ~((uint64_t)1 << index);
    if (scheduler_held(&scheduler->workers[index]))
        return NULL;
    scheduler->retries++;
    task->job->on_trial = true;
    return assign(scheduler, task, index, LANE_BULK, now_ns);
}

/* The one of `queues` that workers in `allowed` can serve, or NULL. Small jobs may take the bulk lane too, so
 * that a user who has only those still gets a fair share. */
static struct list *servable_queue(struct list *queues, enum priority priority, const uint64_t *room,
                                   uint64_t allowed)
{
    if (priority == PRIORITY_LIVE)
        return room[LANE_LIVE] & allowed && !list_empty(&queues[QUEUE_LIVE]) ? &queues[QUEUE_LIVE] : NULL;
    if (room[LANE_BULK] & allowed && !list_empty(&queues[QUEUE_BULK]))
        return &queues[QUEUE_BULK];
    return (room[LANE_SMALL] | room[LANE_BULK]) & allowed && !list_empty(&queues[QUEUE_SMALL])
               ? &queues[QUEUE_SMALL]
               : NULL;
}

/* Of the user's jobs that there is room for, the one that has waited longest; or NULL. */
static struct sched_job *servable_job(const struct scheduler *scheduler, struct sched_user *user,
                                      enum priority priority, const uint64_t *room)
{
    struct sched_job *best = NULL;
    for (int gpu = ANY_DEVICE; gpu <= user->highest_gpu; gpu++) {
        struct list *queue = servable_queue(user->queues[gpu], priority, room, workers_for(scheduler, gpu));
        struct sched_job *job = queue ? CONTAINER_OF(queue->next, struct sched_job, link) : NULL;
        if (job && (!best || job->turn < best->turn))
            best = job;
    }
    return best;
}

static bool has_jobs(struct sched_user *user, enum priority priority)
{
    for (int gpu = ANY_DEVICE; gpu <= user->highest_gpu; gpu++)
        if (servable_queue(user->queues[gpu], priority, (uint64_t[LANES]){1, 1, 1}, 1))
            return true;
    return false;
}

/* The next job of the user who has had least device time. */
static struct sched_job *most_deserving(struct scheduler *scheduler, enum priority priority,
                                        const uint64_t *room)
{
    struct sched_job *best = NULL;
    int64_t least_ns = INT64_MAX, *level_ns = &scheduler->level_ns[priority];
    list_for_each (link, &scheduler->users[priority]) {
        struct sched_user *user = CONTAINER_OF(link - priority, struct sched_user, link);
        if (!has_jobs(user, priority)) {
            list_remove(link);
            continue;
        }
        struct sched_job *job = servable_job(scheduler, user, priority, room);
        user->spent_ns[priority] = max64(user->spent_ns[priority], *level_ns - MOST_CREDIT_NS);
        least_ns = min64(least_ns, user->spent_ns[priority]);
        if (job && (!best || user->spent_ns[priority] < best->user->spent_ns[priority]))
            best = job;
    }
    if (best)
        *level_ns = max64(*level_ns, max64(least_ns, best->user->spent_ns[priority] - MOST_CREDIT_NS));
    return best;
}

/* A live job with long shards may have short ones too, as a receiver has after its tuner. */
static bool is_short(const struct sched_task *task)
{
    const struct shard_policy *policy = &task->job->job.policy;
    return task->job->queue != QUEUE_BULK ||
           (policy->is_live && task->shard.bytes <= LIVE_SHARD_BYTES && task->shard.flops <= policy->flops);
}

/* A live job keeps to its warm workers while they have room, since another may be seconds from loading it. */
static struct sched_task *place(struct scheduler *scheduler, struct sched_task *task, const uint64_t *room,
                                int64_t now_ns)
{
    const struct sched_job *job = task->job;
    uint64_t allowed = workers_for(scheduler, job->gpu);
    enum lane lane = LANE_BULK;
    if (job->queue == QUEUE_LIVE)
        lane = LANE_LIVE;
    else if (is_short(task) && room[LANE_SMALL] & allowed)
        lane = LANE_SMALL;
    uint64_t set = room[lane] & allowed;
    if (lane == LANE_LIVE && set & job->warm_workers)
        set &= job->warm_workers;
    task->shard.order.is_live = job->queue == QUEUE_LIVE;
    task->shard.order.is_quick = is_short(task);
    return assign(scheduler, task, least_loaded(scheduler, set, job->preferred_workers), lane, now_ns);
}

/* Until it has been loaded, more shards of a live job would only take up the others' room. */
static bool awaits_first_shard(const struct sched_job *job)
{
    return job->queue == QUEUE_LIVE && !job->warm_workers && job->tasks > 0;
}

static struct sched_task *next_of(struct scheduler *scheduler, enum priority priority, const uint64_t *room,
                                  int64_t now_ns)
{
    struct sched_task *task = scheduler->spare;
    for (struct sched_job *job; (job = most_deserving(scheduler, priority, room));) {
        list_remove(&job->link);
        memset(task, 0, offsetof(struct sched_task, shard));
        task->job = job;
        if (awaits_first_shard(job) || !job_cut(&job->job, &task->shard))
            continue;
        scheduler->spare = NULL;
        job->tasks++;
        enqueue(scheduler, job);
        list_init(&task->link);
        return place(scheduler, task, room, now_ns);
    }
    return NULL;
}

struct sched_task *scheduler_next(struct scheduler *scheduler, int64_t now_ns)
{
    earn_until(scheduler, now_ns);
    uint64_t workers = ready_workers(scheduler);
    struct sched_task *task = next_suspect(scheduler, &workers, now_ns);
    if (task || (!scheduler->spare && !(scheduler->spare = malloc(sizeof *task))))
        return task;
    uint64_t room[LANES];
    for (int lane = 0; lane < LANES; lane++)
        room[lane] = with_room(scheduler, workers, lane);
    room[LANE_LIVE] &= open_to_live(scheduler);
    task = next_of(scheduler, PRIORITY_LIVE, room, now_ns);
    return task ? task : next_of(scheduler, PRIORITY_BATCH, room, now_ns);
}

/* ---- Outcomes ---- */

struct sched_task *scheduler_find(struct scheduler *scheduler, int worker, uint64_t id)
{
    list_for_each (link, &scheduler->workers[worker].tasks)
        if (CONTAINER_OF(link, struct sched_task, link)->id == id)
            return CONTAINER_OF(link, struct sched_task, link);
    return NULL;
}

void scheduler_complete(struct scheduler *scheduler, struct sched_task *task, int64_t busy_ns, int64_t now_ns)
{
    earn_until(scheduler, now_ns);
    scheduler->workers[task->worker].finished_ns[task->lane] = now_ns;
    task->job->warm_workers |= (uint64_t)1 << task->worker;
    take_back(scheduler, task, busy_ns);
    if (!task->job->stopped)
        job_complete(&task->job->job, &task->shard);
    free_task(scheduler, task);
}

void scheduler_worker_lost(struct scheduler *scheduler, int worker)
{
    scheduler->workers[worker].ready = false;
    scheduler->workers[worker].loading_until_ns = 0;
    list_for_each (link, &scheduler->workers[worker].tasks) {
        struct sched_task *task = CONTAINER_OF(link, struct sched_task, link);
        struct sched_job *job = task->job;
        take_back(scheduler, task, 0);
        task->strikes += task->suspect;
        task->fatal_to |= (uint64_t)task->suspect << worker;
        task->suspect = true;
        /* One that has been struck goes first, or its job's other shards would each get their strikes too. */
        if (task->strikes)
            list_move_first(&scheduler->suspects, link);
        else
            list_move_last(&scheduler->suspects, link);
        job->poisoned |= !job->stopped && task->strikes == MOST_STRIKES;
        if (job->stopped || job->poisoned)
            scheduler_stop(scheduler, job);
    }
}

bool scheduler_is_overdue(const struct scheduler *scheduler, int index, int64_t timeout_ns, int64_t now_ns)
{
    const struct sched_worker *worker = &scheduler->workers[index];
    int64_t allowed_ns = timeout_ns + ESTIMATE_MARGIN * held_ns(worker);
    list_for_each (link, &worker->tasks) {
        const struct sched_task *task = CONTAINER_OF(link, struct sched_task, link);
        int64_t since_ns =
            max64(task->sent_ns, max64(worker->finished_ns[task->lane], worker->loading_until_ns));
        if (now_ns - since_ns > allowed_ns)
            return true;
    }
    return false;
}
