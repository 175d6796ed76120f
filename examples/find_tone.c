/* Hides a tone in noise, has gpudsp compute the spectrum, and finds the tone again.
 *
 *     cc find_tone.c -lgpudsp -lm && ./a.out
 */
#include <gpudsp.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define RATE_HZ 2048000.0
#define TONE_HZ 250000.0
#define LENGTH 4000000
#define BINS 1024

static void check(int status)
{
    if (status >= 0)
        return;
    fprintf(stderr, "%s\n", gpudsp_error());
    exit(EXIT_FAILURE);
}

static float noise(void)
{
    return (float)rand() / (float)RAND_MAX - 0.5F;
}

static void make_signal(float *samples)
{
    for (int n = 0; n < LENGTH; n++) {
        double phase = 2 * acos(-1) * TONE_HZ / RATE_HZ * n;
        *samples++ = 0.01F * (float)cos(phase) + noise();
        *samples++ = 0.01F * (float)sin(phase) + noise();
    }
}

int main(void)
{
    gpudsp_client *client;
    struct gpudsp_options options = {.size = sizeof options, .flags = GPUDSP_START_IF_ABSENT};
    check(gpudsp_connect(&options, &client));

    struct gpudsp_input input = {.size = sizeof input, .format = "cf32", .rate = RATE_HZ};
    struct gpudsp_job job = {.size = sizeof job, .length = LENGTH};
    check(gpudsp_plan_create(client, "psd size=1024 | db", &input, &job.plan));

    /* The GPU reads and writes these where they are. */
    check(gpudsp_buffer_create(client, sizeof(float[LENGTH][2]), &job.input.buffer));
    check(gpudsp_buffer_create(client, sizeof(float[BINS]), &job.output.buffer));
    make_signal(gpudsp_buffer_data(job.input.buffer));

    struct gpudsp_result result = {.size = sizeof result};
    check(gpudsp_submit(&job, 1));
    check(gpudsp_wait(client, GPUDSP_FOREVER, &result));
    if (result.status < 0) {
        fprintf(stderr, "%s\n", result.message);
        return EXIT_FAILURE;
    }

    const float *levels = gpudsp_buffer_data(job.output.buffer);
    double frequencies[BINS];
    int peak = 0;
    check(gpudsp_plan_coordinates(job.plan, 0, frequencies));
    for (int bin = 1; bin < BINS; bin++)
        peak = levels[bin] > levels[peak] ? bin : peak;
    printf("a tone at %.0f Hz, %.1f dB/Hz\n", frequencies[peak], levels[peak]);
    gpudsp_close(client);
    return EXIT_SUCCESS;
}
