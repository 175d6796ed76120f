/* One CPU core as a device. It computes a shard as it starts it. */
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "daemon/worker/device.h"
#include "kernels/cpu/cpu.h"

struct device {
    struct cpu cpu;
    struct cpu_area in, out; /* for samples that pass the end of their ring */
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
    cpu_area_release(&device->in);
    cpu_area_release(&device->out);
    free(device);
    fftwf_cleanup();
}

static int cpu_load_plan(struct device *device, const struct plan_image *image, void **state,
                         struct error *error)
{
    *state = NULL;
    for (int k = 0; k < image->stage_count; k++)
        if (image->stages[k].fft_size && !cpu_fft_get(&device->cpu, image->stages[k].fft_size))
            return out_of_memory(error);
    return 0;
}

static void cpu_unload_plan(struct device *device, void *state)
{
    (void)device;
    (void)state;
}

/* The samples where they are, or else room to put them in one piece. */
static void *place(const struct transfer *transfer, struct cpu_area *area)
{
    if (transfer->bytes[1] == 0)
        return transfer->memory->data + transfer->offsets[0];
    return cpu_area_reserve(area, transfer_bytes(transfer));
}

static int cpu_start(struct device *device, struct task *task, struct error *error)
{
    int64_t started_ns = clock_now_ns();
    struct stage_call call = task_call(task);
    void *in = place(&task->in, &device->in);
    call.in = in;
    call.out = place(&task->out, &device->out);
    if (!call.in || !call.out)
        return out_of_memory(error);
    if (task->in.bytes[1])
        transfer_read(&task->in, in);
    if (cpu_run(&device->cpu, task->slice, &call) < 0)
        return out_of_memory(error);
    if (task->out.bytes[1])
        transfer_write(&task->out, call.out);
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
