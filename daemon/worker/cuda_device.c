/* A GPU's life as a device: opening it, giving each shard to a lane, and seeing it finish. */
#include "daemon/worker/cuda_device.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"

#define LIVE_PAUSE_NS (2 * SECOND_NS)

/* ---- Opening and closing ---- */

static cudaError_t open_set(struct buffer_set *set, int64_t bytes)
{
    cudaError_t status = cudaMalloc((void **)&set->in, (size_t)bytes + SPAN_PADDING_BYTES);
    THEN(status, cudaMalloc((void **)&set->out, (size_t)bytes + SPAN_PADDING_BYTES));
    THEN(status, cudaEventCreateWithFlags(&set->uploaded, cudaEventDisableTiming));
    THEN(status, cudaEventCreateWithFlags(&set->computed, cudaEventDisableTiming));
    set->downloaded = set->computed;
    return status;
}

static void close_set(struct buffer_set *set)
{
    cudaFree(set->in);
    cudaFree(set->out);
}

static cudaError_t allocate(struct device *device, const struct worker_open *options)
{
    int lowest = 0, highest = 0;
    cudaError_t status = cudaDeviceGetStreamPriorityRange(&lowest, &highest);
    for (int lane = 0; lane < LANE_BULK; lane++) {
        THEN(status, cuda_lane_open(&device->lanes[lane], QUICK_ARRAY_BYTES, highest));
        THEN(status, cudaMalloc(&device->quick_in[lane], STAGING_BYTES));
    }
    THEN(status, cuda_lane_open(&device->lanes[LANE_BULK], options->array_bytes, lowest));
    THEN(status, cudaStreamCreateWithFlags(&device->upload, cudaStreamNonBlocking));
    THEN(status, cudaStreamCreateWithFlags(&device->download, cudaStreamNonBlocking));
    THEN(status, cudaStreamCreateWithPriority(&device->plan_stream, cudaStreamNonBlocking, highest));
    THEN(status, cudaStreamCreateWithPriority(&device->fft_stream, cudaStreamNonBlocking, lowest));
    device->set_count = options->buffers;
    for (int i = 0; i < device->set_count; i++)
        THEN(status, open_set(&device->sets[i], options->array_bytes));
    THEN(status, open_set(&device->small_set, SMALL_SET_BYTES));
    for (int i = 0; i < WORKER_MOST_SHARDS; i++)
        THEN(status, cudaEventCreateWithFlags(&device->flights[i].done, cudaEventDisableTiming));
    THEN(status, cudaMalloc((void **)&device->tally, sizeof *device->tally));
    return THEN(status,
                cudaHostAlloc((void **)&device->staging, (WORKER_MOST_SHARDS + 1) * sizeof *device->staging,
                              cudaHostAllocMapped));
}

/* The first use of a stream, a copy engine or the memory pool each sets something up. */
static cudaError_t warm_up(struct device *device)
{
    struct staging *staging = memset(device->staging, 0, (WORKER_MOST_SHARDS + 1) * sizeof *staging);
    cudaError_t status = cuda_load_kernels();
    THEN(status, cudaMemset(device->tally, 0, sizeof *device->tally));
    THEN(status, cudaMemcpyAsync(device->sets->out, staging->in, STAGING_BYTES, cudaMemcpyHostToDevice,
                                 device->upload));
    THEN(status, cudaDeviceSynchronize());
    THEN(status, cudaMemcpyAsync(staging->out, device->sets->out, STAGING_BYTES, cudaMemcpyDeviceToHost,
                                 device->download));
    THEN(status, cuda_allocate(&device->pool_anchor, 1, device->plan_stream));
    for (struct cuda_lane *lane = device->lanes; lane < device->lanes + LANES && !status; lane++)
        cuda_copy(lane->between, staging->in, STAGING_BYTES, lane->stream);
    THEN(status, cudaGetLastError());
    return THEN(status, cudaDeviceSynchronize());
}

static int cuda_open(const struct worker_open *options, struct device **result, struct worker_ready *ready,
                     struct error *error)
{
    struct cudaDeviceProp properties;
    int ordinal = cuda_gpus_take(options->device, error);
    if (ordinal < 0 || cuda_check(cudaSetDevice(ordinal), DEVICE_LOST, "opening the GPU", error) < 0 ||
        cuda_check(cudaGetDeviceProperties(&properties, ordinal), DEVICE_LOST, "opening the GPU", error) < 0)
        return error->code;
    cuda_gpus_move_near(ordinal);
    snprintf(ready->name, sizeof ready->name, "%.90s", properties.name);
    memcpy(&ready->uuid, &properties.uuid, sizeof ready->uuid);
    struct device *device = *result = calloc(1, sizeof *device);
    if (!device)
        return error_out_of_memory(error);
    device->ordinal = ordinal;
    if (cuda_check(allocate(device, options), DEVICE_LOST, "allocating the workspace", error) < 0)
        return DEVICE_LOST;
    return cuda_check(warm_up(device), DEVICE_LOST, "warming up", error);
}

/* Streams and events go with the context. */
static void cuda_close(struct device *device)
{
    for (int i = 0; i < device->set_count; i++)
        close_set(&device->sets[i]);
    close_set(&device->small_set);
    cudaFree(device->pool_anchor);
    for (int lane = 0; lane < LANE_BULK; lane++)
        cudaFree(device->quick_in[lane]);
    cudaFree(device->tally);
    cudaFreeHost(device->staging);
    for (int lane = 0; lane < LANES; lane++)
        cuda_lane_close(&device->lanes[lane]);
    free(device);
}

static void cuda_enter_thread(struct device *device)
{
    cudaSetDevice(device->ordinal);
}

/* ---- Shards ---- */

static enum lane emptier_quick_lane(const struct device *device)
{
    int64_t first = device->started[LANE_QUICK] - device->finished[LANE_QUICK];
    return first > device->started[LANE_QUICK_SECOND] - device->finished[LANE_QUICK_SECOND]
               ? LANE_QUICK_SECOND
               : LANE_QUICK;
}

/* Once anything is queued, every error counts as the loss of the device. Some errors are not sticky, but a
 * new process costs a second, and cures those that are. */
static int cuda_start(struct device *device, struct task *task, struct error *error)
{
    struct flight *flight = &device->flights[task->slot];
    flight->lane = task->is_quick ? emptier_quick_lane(device) : LANE_BULK;
    flight->turn = device->started[flight->lane]++;
    flight->started_ns = clock_now_ns();
    if (task->shard.is_live)
        device->live_until_ns = flight->started_ns + LIVE_PAUSE_NS;
    cudaError_t status = flight->lane == LANE_BULK ? cuda_start_bulk(device, task, flight)
                                                   : cuda_start_quick(device, task, flight);
    return cuda_check(status, DEVICE_LOST, "starting a shard", error);
}

static int cuda_poll(struct device *device, struct task *task, struct error *error)
{
    struct flight *flight = &device->flights[task->slot];
    if (flight->turn != device->finished[flight->lane])
        return 0;
    cudaError_t status = cudaEventQuery(flight->done);
    if (status != cudaSuccess)
        return status == cudaErrorNotReady ? 0 : cuda_check(status, DEVICE_LOST, "running a shard", error);

    for (int i = task->shard.given_count; i < task->shard.span_count; i++)
        if (flight->staged[i])
            span_write(&task->spans[i], flight->staged[i]);
    int64_t now_ns = clock_now_ns();
    task->tally = device->staging[task->slot].tally;
    task->busy_ns = now_ns - max64(flight->started_ns, device->finished_ns[flight->lane]);
    device->finished_ns[flight->lane] = now_ns;
    device->finished[flight->lane]++;
    return 1;
}

const struct device_ops cuda_device = {
    .open = cuda_open,
    .close = cuda_close,
    .enter_thread = cuda_enter_thread,
    .load_plan = cuda_load_plan,
    .unload_plan = cuda_unload_plan,
    .needs_fft = cuda_needs_fft,
    .make_fft = cuda_make_fft,
    .destroy_fft = cuda_destroy_fft,
    .common_fft_sizes = (const int64_t[]){64, 1000, 1024, 32768, 65536, 0},
    .pin = pinning_pin_if_small,
    .unpin_part = pinning_unpin_slab,
    .import = imports_map,
    .unimport = imports_unmap,
    .copy = imports_copy,
    .can_be_quick = cuda_fits_quick_lane,
    .start = cuda_start,
    .poll = cuda_poll,
};
