/* One CPU core as a device. It computes a shard as it starts it. */
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "daemon/worker/device.h"
#include "kernels/cpu/cpu.h"

#define WRAPPED_ALIGNMENT 64

struct device {
    struct cpu cpu;
    struct cpu_area wrapped; /* for the spans that pass the end of their ring */
};

static int out_of_memory(struct error *error)
{
    return error_set(error, -ENOMEM, "the CPU worker is out of memory");
}

static int cpu_open(const struct worker_open *options, struct device **device, struct worker_ready *ready,
                    struct error *error)
{
    (void)options;
    snprintf(ready->name, sizeof ready->name, "CPU (%s)", fftwf_version);
    *device = calloc(1, sizeof **device);
    return *device ? 0 : out_of_memory(error);
}

static void cpu_close(struct device *device)
{
    cpu_release(&device->cpu);
    cpu_area_release(&device->wrapped);
    free(device);
    fftwf_cleanup();
}

static int cpu_load_plan(struct device *device, const struct plan_image *image, void **state,
                         struct error *error)
{
    *state = NULL;
    for (int k = 0; k < image->graph.count; k++)
        if (image->stages[k].fft_size && !cpu_fft_get(&device->cpu, image->stages[k].fft_size))
            return out_of_memory(error);
    return 0;
}

static void cpu_unload_plan(struct device *device, void *state)
{
    (void)device;
    (void)state;
}

static int64_t wrapped_bytes(const struct span *span)
{
    return span->bytes[1] ? round_up(span_bytes(span), WRAPPED_ALIGNMENT) : 0;
}

/* Each span is used where it is, unless it has to be put in one run. */
static bool locate_spans(struct device *device, struct task *task)
{
    int64_t bytes = 0;
    for (const struct span *span = task->spans; span < task_spans_end(task); span++)
        bytes += wrapped_bytes(span);
    char *room = cpu_area_reserve(&device->wrapped, bytes);
    for (const struct span *span = task->spans; room && span < task_spans_end(task); span++) {
        task_locate(task, span, span->bytes[1] ? room : span->memory->data + span->offsets[0]);
        if (span->bytes[1] && span < task_outputs(task))
            span_read(span, room);
        room += wrapped_bytes(span);
    }
    return room != NULL;
}

static int cpu_start(struct device *device, struct task *task, struct error *error)
{
    int64_t started_ns = clock_now_ns();
    struct shard_call call = task_call(task);
    if (!locate_spans(device, task) || cpu_run(&device->cpu, &call) < 0)
        return out_of_memory(error);
    for (const struct span *span = task_outputs(task); span < task_spans_end(task); span++)
        if (span->bytes[1])
            span_write(span, task->arrays[span->order.stage].data);
    task->busy_ns = clock_now_ns() - started_ns;
    return 1;
}

/* Nothing is ever under way or pinned, so there is no poll and no release_memory. */
const struct device_ops cpu_device = {
    .open = cpu_open,
    .close = cpu_close,
    .load_plan = cpu_load_plan,
    .unload_plan = cpu_unload_plan,
    .start = cpu_start,
};
