/* The scheduler, driving simulated devices. Each runs its shards one at a time, live ones first. */
#include "tests/unit/unit.h"

#include "base/clock.h"
#include "daemon/schedule/scheduler.h"

#define DEVICES 8
#define USERS 3
#define MOST_JOBS 128
#define NEVER INT64_MAX
#define REAP_NS (200 * MILLISECOND_NS)

static const double bytes_per_ns[DEVICES] = {50, 50, 48, 40, 25, 25, 12, 6};
static const int gpus[DEVICES] = {1, 1, 2, 3,
                                  4, 5, 6, ANY_DEVICE}; /* two workers share one, and one is a CPU */

struct simulation {
    struct scheduler scheduler;
    struct plan *plan;
    struct sched_user users[USERS];
    struct sched_job jobs[MOST_JOBS];
    int job_count;
    int64_t now_ns;
    struct sched_task *running[DEVICES];
    int64_t ends_ns[DEVICES];
    int faulty; /* a device that stops at `fails_ns`, or -1 */
    int64_t fails_ns;
    int64_t user_ns[USERS], done_bytes;
};

static int set_up(void **state)
{
    struct simulation *sim = *state = calloc(1, sizeof *sim);
    scheduler_init(&sim->scheduler, DEVICES);
    for (int i = 0; i < DEVICES; i++) {
        /* The scheduler is not told how the devices differ. */
        sim->scheduler.workers[i].flops_per_ns = 5000;
        sim->scheduler.workers[i].bytes_per_ns = 40;
        sim->scheduler.workers[i].ready = true;
        sim->scheduler.workers[i].gpu = gpus[i];
    }
    for (int i = 0; i < USERS; i++)
        scheduler_init_user(&sim->users[i]);
    sim->plan = plan_of("fft size=4096");
    sim->faulty = -1;
    return 0;
}

static int tear_down(void **state)
{
    struct simulation *sim = *state;
    for (int i = 0; i < DEVICES; i++)
        scheduler_worker_lost(&sim->scheduler, i);
    for (int i = 0; i < sim->job_count; i++) {
        scheduler_stop(&sim->scheduler, &sim->jobs[i]);
        job_release(&sim->jobs[i].job);
    }
    scheduler_release(&sim->scheduler);
    plan_destroy(sim->plan);
    free(sim);
    return 0;
}

/* Its memory is on `gpu`, or with ANY_DEVICE on the host. */
static struct sched_job *submit_on(struct simulation *sim, int gpu, int user, int64_t bytes,
                                   int64_t shard_bytes, bool is_live)
{
    struct sched_job *job = &sim->jobs[sim->job_count++];
    struct extent extent = extent_whole(bytes / 8, 1);
    struct shard_policy policy = {shard_bytes, GIB, INFINITY, WORKER_BULK_SHARDS * DEVICES, is_live};
    struct region region = {.bytes = bytes, .is_on_gpu = gpu != ANY_DEVICE};
    struct error error;
    assert_int_equal(job_init(&job->job, sim->plan, &extent, policy, &error), 0);
    assert_int_equal(job_attach(&job->job, &region, &region, false, &error), 0);
    job->gpu = gpu;
    scheduler_add(&sim->scheduler, job, &sim->users[user]);
    return job;
}

static struct sched_job *submit(struct simulation *sim, int user, int64_t bytes, int64_t shard_bytes,
                                bool is_live)
{
    return submit_on(sim, ANY_DEVICE, user, bytes, shard_bytes, is_live);
}

static int64_t duration_ns(const struct sched_task *task)
{
    return (int64_t)((double)task->shard.spans->bytes / bytes_per_ns[task->worker]);
}

static void start_next(struct simulation *sim, int device)
{
    struct sched_task *chosen = NULL;
    list_for_each (link, &sim->scheduler.workers[device].tasks) {
        struct sched_task *task = CONTAINER_OF(link, struct sched_task, link);
        if (!chosen || (task->shard.order.is_live && !chosen->shard.order.is_live))
            chosen = task;
    }
    sim->running[device] = chosen;
    sim->ends_ns[device] = chosen ? sim->now_ns + duration_ns(chosen) : NEVER;
    if (chosen && device == sim->faulty && sim->ends_ns[device] > sim->fails_ns)
        sim->ends_ns[device] = sim->fails_ns + REAP_NS;
}

/* Runs until `until_ns`, or until there is nothing to do. */
static void run(struct simulation *sim, int64_t until_ns)
{
    while (sim->now_ns < until_ns) {
        for (struct sched_task *sent; (sent = scheduler_next(&sim->scheduler, sim->now_ns));)
            assert_true(sent->job->gpu == ANY_DEVICE || sent->job->gpu == gpus[sent->worker]);
        int next = 0;
        for (int i = 0; i < DEVICES; i++) {
            if (!sim->running[i])
                start_next(sim, i);
            next = sim->ends_ns[i] < sim->ends_ns[next] ? i : next;
        }
        struct sched_task *task = sim->running[next];
        if (!task)
            return;
        sim->now_ns = sim->ends_ns[next];
        sim->running[next] = NULL;
        if (next == sim->faulty && sim->now_ns > sim->fails_ns) {
            scheduler_worker_lost(&sim->scheduler, next);
            continue;
        }
        sim->user_ns[task->job->user - sim->users] += duration_ns(task);
        sim->done_bytes += task->shard.spans->bytes;
        scheduler_complete(&sim->scheduler, task, duration_ns(task), sim->now_ns);
    }
}

static void assert_near(const char *what, double value, double ideal, double tolerance)
{
    print_message("%s: %.4f of the ideal\n", what, value / ideal);
    assert_true(fabs(value / ideal - 1) <= tolerance);
}

static void unequal_devices_with_one_failing_finish_near_the_ideal_time(void **state)
{
    struct simulation *sim = *state;
    int64_t bytes = 128 * GIB;
    double others = 0;
    sim->faulty = 1;
    sim->fails_ns = 100 * MILLISECOND_NS;
    for (int i = 0; i < DEVICES; i++)
        others += i == sim->faulty ? 0 : bytes_per_ns[i];
    struct sched_job *job = submit(sim, 0, bytes, 16 * MIB, false);
    run(sim, NEVER);
    assert_true(scheduler_job_is_over(job) && !job->stopped);
    assert_int_equal(sim->done_bytes, bytes);
    assert_int_equal(sim->scheduler.retries, WORKER_BULK_SHARDS);
    assert_near("finishing time", (double)sim->now_ns,
                ((double)bytes - bytes_per_ns[sim->faulty] * (double)sim->fails_ns) / others, 0.05);
}

static void users_get_equal_time_whatever_they_queue(void **state)
{
    struct simulation *sim = *state;
    sim->faulty = 3;
    sim->fails_ns = 100 * MILLISECOND_NS;
    for (int i = 0; i < 100; i++)
        submit(sim, 0, 16 * GIB, 16 * MIB, false);
    submit(sim, 1, 1024 * GIB, 3 * MIB, false);
    run(sim, 500 * MILLISECOND_NS);
    assert_near("one job's share beside a hundred", (double)sim->user_ns[1], (double)sim->user_ns[0], 0.10);
}

static void a_user_back_from_idle_starts_level(void **state)
{
    struct simulation *sim = *state;
    submit(sim, 0, 1024 * GIB, 16 * MIB, false);
    run(sim, SECOND_NS);
    submit(sim, 1, 1024 * GIB, 16 * MIB, false);
    sim->user_ns[0] = 0;
    run(sim, SECOND_NS + 200 * MILLISECOND_NS);
    assert_near("a newcomer's share", (double)sim->user_ns[1], (double)sim->user_ns[0], 0.10);
}

static void a_live_job_does_not_wait_for_the_backlog(void **state)
{
    struct simulation *sim = *state;
    submit(sim, 0, 1024 * GIB, 16 * MIB, false);
    run(sim, 10 * MILLISECOND_NS);
    struct sched_job *live = submit(sim, 0, 32 * KIB, LIVE_SHARD_BYTES, true);
    struct sched_task *task = scheduler_next(&sim->scheduler, sim->now_ns);
    assert_true(task && task->job == live && task->lane == LANE_LIVE);
}

static void a_live_job_does_not_wait_for_small_jobs(void **state)
{
    struct simulation *sim = *state;
    for (int i = 0; i < MOST_JOBS - 1; i++)
        submit(sim, 0, 32 * KIB, 16 * MIB, false);
    while (scheduler_next(&sim->scheduler, 0))
        continue;
    struct sched_job *live = submit(sim, 1, 32 * KIB, LIVE_SHARD_BYTES, true);
    struct sched_task *task = scheduler_next(&sim->scheduler, 0);
    assert_true(task && task->job == live);
}

static void a_live_job_with_huge_shards_runs_as_a_batch(void **state)
{
    struct simulation *sim = *state;
    plan_destroy(sim->plan);
    sim->plan = plan_of("fft size=16777216");
    submit(sim, 0, GIB, LIVE_SHARD_BYTES, true);
    struct sched_task *task = scheduler_next(&sim->scheduler, 0);
    assert_true(task && task->lane == LANE_BULK && !task->shard.order.is_quick);
}

static void a_live_job_takes_one_place_until_it_is_loaded_and_then_stays_there(void **state)
{
    struct simulation *sim = *state;
    submit(sim, 0, GIB, LIVE_SHARD_BYTES, true);
    struct sched_task *first = scheduler_next(&sim->scheduler, 0);
    int worker = first->worker;
    assert_null(scheduler_next(&sim->scheduler, 0));
    scheduler_complete(&sim->scheduler, first, MICROSECOND_NS, MICROSECOND_NS);
    for (int i = 0; i < 2; i++)
        assert_int_equal(scheduler_next(&sim->scheduler, MICROSECOND_NS)->worker, worker);
}

static void live_work_goes_on_beside_a_batch_shard_of_many_seconds(void **state)
{
    struct simulation *sim = *state;
    for (int i = 1; i < DEVICES; i++)
        sim->scheduler.workers[i].ready = false;
    submit(sim, 0, MIB, 16 * MIB, false);
    assert_non_null(scheduler_next(&sim->scheduler, 0));
    for (int64_t now_ns = 0; now_ns < 10 * SECOND_NS; now_ns += 100 * MILLISECOND_NS) {
        submit(sim, 1, 32 * KIB, LIVE_SHARD_BYTES, true);
        struct sched_task *task = scheduler_next(&sim->scheduler, now_ns);
        assert_non_null(task);
        scheduler_complete(&sim->scheduler, task, 50 * MILLISECOND_NS, now_ns + 50 * MILLISECOND_NS);
    }
}

static void batch_keeps_a_tenth_under_a_flood_of_live_work(void **state)
{
    struct simulation *sim = *state;
    submit(sim, 0, 4096 * GIB, 16 * MIB, false);
    submit(sim, 1, 4096 * GIB, LIVE_SHARD_BYTES, true);
    run(sim, SECOND_NS);
    sim->user_ns[0] = sim->user_ns[1] = 0;
    run(sim, 2 * SECOND_NS);
    assert_near("batch's tenth", (double)sim->user_ns[0], (double)(sim->user_ns[0] + sim->user_ns[1]) / 10,
                0.15);
}

static void a_stuck_batch_shard_does_not_stop_live_work_elsewhere(void **state)
{
    struct simulation *sim = *state;
    submit(sim, 0, MIB, 16 * MIB, false);
    struct sched_task *stuck = scheduler_next(&sim->scheduler, 0);
    sim->running[stuck->worker] = stuck;
    sim->ends_ns[stuck->worker] = 100 * SECOND_NS;
    submit(sim, 1, 4096 * GIB, LIVE_SHARD_BYTES, true);
    run(sim, SECOND_NS);
    assert_true(sim->now_ns < 2 * SECOND_NS && sim->user_ns[1] > 6 * SECOND_NS);
}

static void a_device_that_dies_on_every_shard_does_not_get_a_job_blamed(void **state)
{
    struct simulation *sim = *state;
    struct sched_job *job = submit(sim, 0, 1024 * GIB, 16 * MIB, false);
    sim->faulty = 0;
    for (int life = 0; life < 4 * MOST_STRIKES; life++) {
        sim->scheduler.workers[0].ready = true;
        sim->fails_ns = sim->now_ns;
        while (sim->scheduler.workers[0].ready)
            run(sim, sim->now_ns + 1);
    }
    run(sim, NEVER);
    assert_true(scheduler_job_is_over(job) && !job->stopped);
}

/* run() checks where each shard goes. */
static void jobs_of_every_kind_keep_to_their_gpus_while_workers_die(void **state)
{
    struct simulation *sim = *state;
    int64_t bytes = 0;
    while (sim->job_count < MOST_JOBS) {
        int64_t size = (32 * KIB) << random_between(0, 16);
        bool is_live = random_between(0, 3) == 0;
        submit_on(sim, gpus[random_between(0, DEVICES - 1)], (int)random_between(0, USERS - 1), size,
                  is_live ? LIVE_SHARD_BYTES : MIB, is_live);
        bytes += size;
        run(sim, sim->now_ns + 100 * MICROSECOND_NS);
        if (random_between(0, 7) > 0)
            continue;
        int lost = (int)random_between(0, DEVICES - 1);
        scheduler_worker_lost(&sim->scheduler, lost);
        sim->running[lost] = NULL;
        run(sim, sim->now_ns + MILLISECOND_NS);
        sim->scheduler.workers[lost].ready = true;
    }
    run(sim, NEVER);
    assert_true(sim->scheduler.retries > 10);
    assert_int_equal(sim->done_bytes, bytes);
}

static void a_job_waits_for_its_own_gpu_and_holds_up_no_other(void **state)
{
    struct simulation *sim = *state;
    struct sched_job *bound = submit_on(sim, gpus[2], 0, 64 * GIB, MIB, false);
    struct sched_job *other = submit(sim, 0, 64 * GIB, 16 * MIB, false);
    run(sim, MILLISECOND_NS);
    for (int i = 2; i < 4; i++) {
        scheduler_worker_lost(&sim->scheduler, i);
        sim->running[i] = NULL;
    }
    run(sim, NEVER);
    assert_true(scheduler_job_is_over(other) && !scheduler_job_is_over(bound));
    sim->scheduler.workers[2].ready = true;
    run(sim, NEVER);
    assert_int_equal(sim->done_bytes, 128 * GIB);
}

static void a_user_with_one_gpu_leaves_the_rest_busy_and_earns_nobody_a_head_start(void **state)
{
    struct simulation *sim = *state;
    for (int i = 0; i < 50; i++)
        submit_on(sim, gpus[2], 0, 1024 * GIB, MIB, false);
    submit(sim, 1, 16384 * GIB, 16 * MIB, false);
    run(sim, 10 * SECOND_NS);
    assert_near("the one GPU", (double)sim->user_ns[0], (double)sim->now_ns, 0.02);
    assert_near("the other devices", (double)sim->user_ns[1], (DEVICES - 1) * (double)sim->now_ns, 0.02);
    submit(sim, 2, 16384 * GIB, 16 * MIB, false);
    sim->user_ns[1] = 0;
    run(sim, 12 * SECOND_NS);
    assert_near("a newcomer's share", (double)sim->user_ns[2], (double)sim->user_ns[1], 0.10);
}

static void a_users_jobs_share_a_gpu_whatever_else_is_served_between(void **state)
{
    struct simulation *sim = *state;
    for (int i = 1; i < DEVICES; i++)
        sim->scheduler.workers[i].ready = false;
    struct sched_job *bound = submit_on(sim, gpus[0], 0, 1024 * GIB, MIB, false);
    struct sched_job *other = submit(sim, 0, 1024 * GIB, 16 * MIB, false);
    while (sim->job_count < MOST_JOBS) {
        submit(sim, 0, 32 * KIB, LIVE_SHARD_BYTES, true);
        run(sim, sim->now_ns + 100 * MICROSECOND_NS);
    }
    assert_near("the share of the job from the host", (double)other->job.rings[0].counted,
                (double)bound->job.rings[0].counted, 0.05);
}

static void shards_on_a_gpu_are_large(void **state)
{
    struct simulation *sim = *state;
    submit_on(sim, gpus[0], 0, 64 * GIB, 16 * MIB, false);
    assert_int_equal(scheduler_next(&sim->scheduler, 0)->shard.spans->bytes, 256 * MIB);
}

int main(void)
{
#define SIMULATION(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        SIMULATION(unequal_devices_with_one_failing_finish_near_the_ideal_time),
        SIMULATION(users_get_equal_time_whatever_they_queue),
        SIMULATION(a_user_back_from_idle_starts_level),
        SIMULATION(a_live_job_does_not_wait_for_the_backlog),
        SIMULATION(a_live_job_does_not_wait_for_small_jobs),
        SIMULATION(a_live_job_with_huge_shards_runs_as_a_batch),
        SIMULATION(a_live_job_takes_one_place_until_it_is_loaded_and_then_stays_there),
        SIMULATION(live_work_goes_on_beside_a_batch_shard_of_many_seconds),
        SIMULATION(batch_keeps_a_tenth_under_a_flood_of_live_work),
        SIMULATION(a_stuck_batch_shard_does_not_stop_live_work_elsewhere),
        SIMULATION(a_device_that_dies_on_every_shard_does_not_get_a_job_blamed),
        SIMULATION(jobs_of_every_kind_keep_to_their_gpus_while_workers_die),
        SIMULATION(a_job_waits_for_its_own_gpu_and_holds_up_no_other),
        SIMULATION(a_user_with_one_gpu_leaves_the_rest_busy_and_earns_nobody_a_head_start),
        SIMULATION(a_users_jobs_share_a_gpu_whatever_else_is_served_between),
        SIMULATION(shards_on_a_gpu_are_large),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
