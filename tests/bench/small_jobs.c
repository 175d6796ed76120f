/* small_jobs: how long one 4096-point FFT takes from submit to result, on an idle daemon and beside a batch
 * that fills the link; and how many go through in a second when pipelined. Uses $GPUDSP_SOCKET. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/util.h"
#include "gpudsp.h"

#define POINTS 4096
#define JOB_BYTES ((size_t)POINTS * 8)
#define TIMED_JOBS 10000
#define PIPELINED_JOBS 200000
#define PIPELINE_DEPTH 64
#define JOBS_IN_A_MESSAGE 16
#define BULK_BYTES GIB

static atomic_bool stop_bulk;
static atomic_long bulk_jobs;

static void check(int status)
{
    if (status >= 0)
        return;
    fprintf(stderr, "small_jobs: %s\n", gpudsp_error());
    exit(EXIT_FAILURE);
}

static void finish(gpudsp_client *client)
{
    struct gpudsp_result result = {.size = sizeof result};
    check(gpudsp_wait(client, GPUDSP_FOREVER, &result));
    if (result.status == 0)
        return;
    fprintf(stderr, "small_jobs: %s\n", result.message);
    exit(EXIT_FAILURE);
}

static struct gpudsp_job make_job(gpudsp_client **client, size_t bytes)
{
    struct gpudsp_job job = {.size = sizeof job, .length = (int64_t)bytes / 8};
    struct gpudsp_input input = {.size = sizeof input, .format = "cf32"};
    check(gpudsp_connect(NULL, client));
    check(gpudsp_plan_create(*client, "fft size=4096", &input, &job.plan));
    check(gpudsp_buffer_create(*client, bytes, &job.input.buffer));
    check(gpudsp_buffer_create(*client, bytes, &job.output.buffer));
    float *samples = gpudsp_buffer_data(job.input.buffer);
    for (size_t i = 0; i < bytes / sizeof *samples; i++)
        samples[i] = (float)(i * 2654435761U % 1000) - 500;
    return job;
}

/* Two at a time, so that the link never rests between them. */
static void *run_bulk(void *unused)
{
    gpudsp_client *client;
    struct gpudsp_job job = make_job(&client, BULK_BYTES);
    check(gpudsp_submit(&job, 1));
    for (; !stop_bulk; bulk_jobs++) {
        check(gpudsp_submit(&job, 1));
        finish(client);
    }
    gpudsp_close(client);
    return unused;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void time_singly(const char *name, gpudsp_client *client, const struct gpudsp_job *job,
                        unsigned pause_us)
{
    static double us[TIMED_JOBS];
    for (int i = 0; i < TIMED_JOBS; i++) {
        if (pause_us)
            usleep(pause_us + (unsigned)i * 37 % pause_us);
        int64_t started_ns = clock_now_ns();
        check(gpudsp_submit(job, 1));
        finish(client);
        us[i] = (double)(clock_now_ns() - started_ns) / MICROSECOND_NS;
    }
    qsort(us, TIMED_JOBS, sizeof *us, compare);
    printf("%-22s median %.0f us, 99th percentile %.0f us, longest %.0f us\n", name, us[TIMED_JOBS / 2],
           us[TIMED_JOBS * 99 / 100], us[TIMED_JOBS - 1]);
}

static void time_pipelined(gpudsp_client *client, const struct gpudsp_job *model)
{
    struct gpudsp_job jobs[JOBS_IN_A_MESSAGE];
    int64_t started_ns = clock_now_ns();
    for (int sent = 0, done = 0; done < PIPELINED_JOBS; done++) {
        for (; sent < PIPELINED_JOBS && sent + JOBS_IN_A_MESSAGE <= done + PIPELINE_DEPTH;
             sent += JOBS_IN_A_MESSAGE) {
            for (int i = 0; i < JOBS_IN_A_MESSAGE; i++) {
                jobs[i] = *model;
                jobs[i].input.offset = jobs[i].output.offset =
                    (size_t)(sent + i) % PIPELINE_DEPTH * JOB_BYTES;
            }
            check(gpudsp_submit(jobs, JOBS_IN_A_MESSAGE));
        }
        finish(client);
    }
    printf("%-22s %.0f jobs a second\n", "pipelined",
           PIPELINED_JOBS * 1e9 / (double)(clock_now_ns() - started_ns));
}

int main(void)
{
    gpudsp_client *client;
    struct gpudsp_job job = make_job(&client, PIPELINE_DEPTH * JOB_BYTES);
    job.length = POINTS;
    job.priority = GPUDSP_LIVE;
    time_singly("idle", client, &job, 0);
    time_pipelined(client, &job);

    pthread_t bulk;
    if (pthread_create(&bulk, NULL, run_bulk, NULL) != 0)
        return EXIT_FAILURE;
    while (bulk_jobs < 2)
        usleep(1000);
    int64_t started_ns = clock_now_ns(), jobs_before = bulk_jobs;
    time_singly("beside a batch", client, &job, 200);
    printf("%-22s %.1f GB/s each way\n", "that batch, meanwhile",
           (double)(bulk_jobs - jobs_before) * BULK_BYTES / (double)(clock_now_ns() - started_ns));
    stop_bulk = true;
    pthread_join(bulk, NULL);
    gpudsp_close(client);
    return EXIT_SUCCESS;
}
