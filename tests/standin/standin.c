/* A worker whose device misbehaves on cue. The real one, INNER_DEVICE, does the arithmetic.
 *
 * The cues are files in the folder $GPUDSP_STANDIN:
 *     unopenable   the device cannot be opened
 *     sticky       the next shard meets an error that loses the device
 *     total-kill   the next serial total is killed after it has written its sums
 *     gate         shards wait until it is gone, after leaving a file busy-DEVICE
 *     bulk-gate    likewise, but only bulk shards, which heed being cancelled
 *     plan-gate    likewise, plans of 19 channels
 *     fft-gate     likewise, transforms of 5001 points
 * and channel counts: a shard of 13 channels always crashes its worker, and a plan of 17 never fits.
 * $GPUDSP_STANDIN_GPUS takes the place of its list of GPUs. Over the CPU, it takes a memfd for a GPU's
 * memory, and GPU N has a UUID of bytes that are all N + 1; the cue unopenable-N is for that GPU alone. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/worker/cuda_precompile.h"
#include "daemon/worker/task.h"

#define LISTED_GPUS 8
#define POISONOUS_CHANNELS 13
#define OVERSIZED_CHANNELS 17
#define GATED_CHANNELS 19
#define GATED_FFT_SIZE 5001

static int cues;
static char busy_mark[96];

static bool is_cued(const char *name)
{
    return faccessat(cues, name, F_OK, 0) == 0;
}

static bool take_cue(const char *name)
{
    return unlinkat(cues, name, 0) == 0;
}

/* `task` may be NULL. */
static void wait_at(const char *gate, const struct task *task)
{
    if (is_cued(gate))
        close(openat(cues, busy_mark, O_CREAT | O_WRONLY, 0600));
    while (is_cued(gate) && !(task && task->is_cancelled))
        usleep(1000);
}

static int standin_open(const struct worker_open *options, struct device **device, struct worker_ready *ready,
                        struct error *error)
{
    char own_cue[96];
    snprintf(own_cue, sizeof own_cue, "unopenable-%s", options->device);
    memset(&ready->uuid, 1 + (int)strtol(options->device, NULL, 10), sizeof ready->uuid);
    if (is_cued("unopenable") || is_cued(own_cue))
        return error_set(error, DEVICE_LOST, "the stand-in has fallen off the bus");
    int status = INNER_DEVICE.open(options, device, ready, error);
    snprintf(ready->name, sizeof ready->name, "stand-in %s", options->device);
    snprintf(busy_mark, sizeof busy_mark, "busy-%s", options->device);
    return status;
}

static int standin_load_plan(struct device *device, const struct plan_image *image, void **state,
                             struct error *error)
{
    if (image->stages->out.cells == OVERSIZED_CHANNELS)
        return error_set(error, -ENOMEM, "the stand-in has too little free memory for this plan");
    if (image->stages->out.cells == GATED_CHANNELS)
        wait_at("plan-gate", NULL);
    return INNER_DEVICE.load_plan ? INNER_DEVICE.load_plan(device, image, state, error) : 0;
}

static int standin_make_fft(struct device *device, int64_t size, void **fft, struct error *error)
{
    if (size == GATED_FFT_SIZE)
        wait_at("fft-gate", NULL);
    return INNER_DEVICE.make_fft(device, size, fft, error);
}

static void spoil(const struct span *span, struct error *error)
{
    size_t bytes = (size_t)span->bytes[0];
    char *to = span->memory->data + span->offsets[0];
    if (!span->memory->is_on_gpu || !INNER_DEVICE.copy) {
        memset(to, 0xff, bytes);
        return;
    }
    char *nonsense = malloc(bytes + 1);
    if (nonsense)
        INNER_DEVICE.copy(to, memset(nonsense, 0xff, bytes), span->bytes[0], error);
    free(nonsense);
}

static int standin_start(struct device *device, struct task *task, struct error *error)
{
    wait_at("gate", NULL);
    if (!task->is_quick)
        wait_at("bulk-gate", task);
    if (task->image->stages->out.cells == POISONOUS_CHANNELS)
        raise(SIGKILL);
    if (!take_cue("sticky"))
        return INNER_DEVICE.start(device, task, error);
    /* As a real fault may, it leaves nonsense in the output. */
    for (const struct span *out = task_outputs(task); out < task_spans_end(task); out++)
        spoil(out, error);
    return error_set(error, DEVICE_LOST, "the stand-in met an illegal address");
}

static int standin_import(struct memory *memory, struct error *error)
{
    void *data = mmap(NULL, (size_t)memory->bytes, PROT_READ | PROT_WRITE, MAP_SHARED, memory->fd, 0);
    if (data == MAP_FAILED)
        return error_set(error, -EINVAL, "cannot map a buffer on the GPU");
    memory->device_state = memory->data = data;
    return 0;
}

static void standin_unimport(struct memory *memory)
{
    munmap(memory->data, (size_t)memory->bytes);
    memory->device_state = NULL;
}

static int standin_copy(void *to, const void *from, int64_t bytes, struct error *error)
{
    (void)error;
    memcpy(to, from, (size_t)bytes);
    return 0;
}

/* The linker sends the worker loop's call here. NOLINTBEGIN(bugprone-reserved-identifier) */
int __real_task_total(const struct device_ops *ops, struct task *task, struct error *error);

int __wrap_task_total(const struct device_ops *ops, struct task *task, struct error *error)
{
    int status = __real_task_total(ops, task, error);
    if (take_cue("total-kill"))
        raise(SIGKILL);
    return status;
}
/* NOLINTEND(bugprone-reserved-identifier) */

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "--list") == 0) {
        const char *listed = getenv("GPUDSP_STANDIN_GPUS");
        for (int i = 0; !listed && i < LISTED_GPUS; i++)
            printf("cuda:%d\t\t80000000000\t\n", i);
        fputs(listed ? listed : "", stdout);
        return EXIT_SUCCESS;
    }
    if (argc > 1 && strcmp(argv[1], PRECOMPILE_FLAG) == 0)
        return EXIT_FAILURE; /* it does not precompile */
    const char *folder = getenv("GPUDSP_STANDIN");
    cues = open(folder ? folder : "", O_PATH | O_DIRECTORY);
    struct device_ops ops = INNER_DEVICE;
    ops.open = standin_open;
    ops.load_plan = standin_load_plan;
    ops.make_fft = standin_make_fft;
    ops.start = standin_start;
    if (!ops.import) {
        ops.import = standin_import;
        ops.unimport = standin_unimport;
        ops.copy = standin_copy;
    }
    return worker_main(&ops);
}
