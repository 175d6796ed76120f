/* One CPU core as a device. It computes a shard as it starts it. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "daemon/worker/device.h"
#include "kernels/cpu/cpu.h"

#define WRAPPED_ALIGNMENT 64

/* What one of the two threads that run shards works in. */
struct lane {
    struct cpu cpu;
    struct cpu_area wrapped; /* for the spans that pass the end of their ring */
    struct device *device;
    struct task *task;
    int64_t paused_ns;
};

struct device {
    struct lane quick, bulk;
    pthread_mutex_t live_turn; /* held while a quick live shard runs */
    atomic_bool is_live_turn;  /* says so, and is cheaper to look at */
};

static int out_of_memory(struct error *error)
{
    return error_set(error, -ENOMEM, "the CPU worker is out of memory");
}

/* A bulk shard stands aside for a live one. The kernel would give each thread half of a busy core. */
static bool bulk_goes_on(struct cpu *cpu)
{
    struct lane *lane = CONTAINER_OF(cpu, struct lane, cpu);
    if (lane->device->is_live_turn) {
        int64_t since_ns = clock_now_ns();
        pthread_mutex_lock(&lane->device->live_turn);
        pthread_mutex_unlock(&lane->device->live_turn);
        lane->paused_ns += clock_now_ns() - since_ns;
    }
    return !lane->task->is_cancelled;
}

static int cpu_open(const struct worker_open *options, struct device **result, struct worker_ready *ready,
                    struct error *error)
{
    (void)options;
    snprintf(ready->name, sizeof ready->name, "CPU (%s)", fftwf_version);
    struct device *device = *result = calloc(1, sizeof *device);
    if (!device)
        return out_of_memory(error);
    pthread_mutex_init(&device->live_turn, NULL);
    device->bulk.device = device;
    device->bulk.cpu.goes_on = bulk_goes_on;
    return 0;
}

static void release_lane(struct lane *lane)
{
    cpu_release(&lane->cpu);
    cpu_area_release(&lane->wrapped);
}

static void cpu_close(struct device *device)
{
    release_lane(&device->quick);
    release_lane(&device->bulk);
    free(device);
    fftwf_cleanup();
}

/* All that it keeps of a plan is its fusions. */
static int cpu_load_plan(struct device *device, const struct plan_image *image, void **state,
                         struct error *error)
{
    (void)device;
    struct graph graph = plan_image_graph(image);
    if (!(*state = malloc(MOST_STAGES)))
        return out_of_memory(error);
    cpu_fuse_kernels(&graph, *state);
    return 0;
}

static void cpu_unload_plan(struct device *device, void *state)
{
    (void)device;
    free(state);
}

static bool cpu_needs_fft(const struct stage *stage)
{
    return stage->fft_size > 0;
}

static int cpu_make_fft(struct device *device, int64_t size, void **fft, struct error *error)
{
    (void)device;
    *fft = cpu_fft_make(size);
    return *fft ? 0 : out_of_memory(error);
}

static void cpu_destroy_fft(struct device *device, void *fft)
{
    (void)device;
    cpu_fft_destroy(fft);
}

static int64_t wrapped_bytes(const struct span *span)
{
    return span->bytes[1] ? round_up(span_bytes(span), WRAPPED_ALIGNMENT) : 0;
}

/* Each span is used where it is, unless it has to be put in one run. */
static bool locate_spans(struct lane *lane, struct task *task)
{
    int64_t bytes = 0;
    for (const struct span *span = task->spans; span < task_spans_end(task); span++)
        bytes += wrapped_bytes(span);
    char *room = cpu_area_reserve(&lane->wrapped, bytes);
    for (const struct span *span = task->spans; room && span < task_spans_end(task); span++) {
        task_locate(task, span, span->bytes[1] ? room : span->memory->data + span->offsets[0]);
        if (span->bytes[1] && span < task_outputs(task))
            span_read(span, room);
        room += wrapped_bytes(span);
    }
    return room != NULL;
}

static int compute(struct lane *lane, struct task *task, struct error *error)
{
    int64_t started_ns = clock_now_ns();
    struct shard_call call = task_call(task);
    lane->task = task;
    lane->paused_ns = 0;
    int status = locate_spans(lane, task) ? cpu_run(&lane->cpu, task->plan_state, &call) : -ENOMEM;
    for (const struct span *span = task_outputs(task); status == 0 && span < task_spans_end(task); span++)
        if (span->bytes[1])
            span_write(span, task->arrays[span->order.stage].data);
    task->busy_ns = clock_now_ns() - started_ns - lane->paused_ns;
    if (status < 0)
        return status == -ECANCELED ? task_cancelled(error) : out_of_memory(error);
    return 1;
}

static int cpu_start(struct device *device, struct task *task, struct error *error)
{
    if (!task->is_quick)
        return compute(&device->bulk, task, error);
    if (!task->shard.is_live)
        return compute(&device->quick, task, error);
    pthread_mutex_lock(&device->live_turn);
    device->is_live_turn = true;
    int status = compute(&device->quick, task, error);
    device->is_live_turn = false;
    pthread_mutex_unlock(&device->live_turn);
    return status;
}

const struct device_ops cpu_device = {
    .open = cpu_open,
    .close = cpu_close,
    .load_plan = cpu_load_plan,
    .unload_plan = cpu_unload_plan,
    .needs_fft = cpu_needs_fft,
    .make_fft = cpu_make_fft,
    .destroy_fft = cpu_destroy_fft,
    .common_fft_sizes = (const int64_t[]){256, 512, 1024, 2048, 4096, 8192, 16384, 0},
    .start = cpu_start,
};
