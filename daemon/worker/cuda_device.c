/* One GPU as a device. It has two kinds of lane.
 *
 * The bulk lane has a stream each for upload, compute and download, chained by events over `buffers` sets of
 * device memory: shard n+1 goes up while n is computed and n-1 comes down.
 *
 * A quick lane, for small and live shards, is one stream of high priority. There are two, since a small
 * kernel mostly waits for the link. The copy engines ignore
 * priority, so it never uses them: its kernels read and write pinned host memory themselves. */
#include <stdlib.h>

#include "base/clock.h"
#include "daemon/worker/cuda_gpus.h"
#include "daemon/worker/cuda_pinning.h"
#include "kernels/cuda/cuda.h"

#define STAGING_BYTES (2 * LIVE_SHARD_BYTES)
#define COPY_ALIGNMENT 4096
#define QUICK_ARRAY_BYTES (CUDA_FFT_BATCH_POINTS * (int64_t)sizeof(float2))

enum lane {
    LANE_QUICK,
    LANE_QUICK_SECOND,
    LANE_BULK,
    LANES,
};

/* Pinned memory of our own. Going through it is quicker than pinning a buffer for one small shard. */
struct staging {
    _Alignas(256) char in[STAGING_BYTES];
    char out[STAGING_BYTES];
    struct tally tally;
};

/* What goes with a task's slot. */
struct flight {
    cudaEvent_t done;
    enum lane lane;
    int64_t turn; /* a lane's shards finish in the order that they started */
    bool out_is_staged;
    int64_t started_ns;
};

struct buffer_set {
    char *in, *out;
    cudaEvent_t uploaded, computed;
    cudaEvent_t downloaded; /* a flight's `done`: each event between two copies costs the link a little */
};

struct device {
    struct cuda_lane lanes[LANES];
    int64_t started[LANES], finished[LANES], finished_ns[LANES];
    cudaStream_t upload, download;
    struct buffer_set sets[WORKER_BULK_SHARDS];
    int set_count;
    struct tally *tally; /* the bulk lane's, on the device */
    void *quick_in[LANE_BULK];
    void *pool_anchor;       /* makes the memory pool keep its first block */
    struct staging *staging; /* for each slot, and one more for loading plans */
    struct flight flights[WORKER_MOST_SHARDS];
};

/* ---- Opening and closing ---- */

static cudaError_t open_set(struct buffer_set *set, int64_t bytes)
{
    cudaError_t status = cudaMalloc((void **)&set->in, (size_t)bytes + COPY_ALIGNMENT);
    THEN(status, cudaMalloc((void **)&set->out, (size_t)bytes + COPY_ALIGNMENT));
    THEN(status, cudaEventCreateWithFlags(&set->uploaded, cudaEventDisableTiming));
    THEN(status, cudaEventCreateWithFlags(&set->computed, cudaEventDisableTiming));
    set->downloaded = set->computed;
    return status;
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
    device->set_count = options->buffers;
    for (int i = 0; i < device->set_count; i++)
        THEN(status, open_set(&device->sets[i], options->array_bytes));
    for (int i = 0; i < WORKER_MOST_SHARDS; i++)
        THEN(status, cudaEventCreateWithFlags(&device->flights[i].done, cudaEventDisableTiming));
    THEN(status, cudaMalloc((void **)&device->tally, sizeof *device->tally));
    return THEN(status,
                cudaHostAlloc((void **)&device->staging, (WORKER_MOST_SHARDS + 1) * sizeof *device->staging,
                              cudaHostAllocMapped));
}

/* The first use of a stream, a copy engine, the memory pool or cuFFT each sets something up. */
static cudaError_t warm_up(struct device *device)
{
    static const int common_sizes[] = {64, 1000, 1024, 32768, 65536};
    struct staging *staging = memset(device->staging, 0, (WORKER_MOST_SHARDS + 1) * sizeof *staging);
    cudaError_t status = cuda_load_kernels();
    THEN(status, cudaMemset(device->tally, 0, sizeof *device->tally));
    THEN(status, cudaMemcpyAsync(device->sets->out, staging->in, STAGING_BYTES, cudaMemcpyHostToDevice,
                                 device->upload));
    THEN(status, cudaDeviceSynchronize());
    THEN(status, cudaMemcpyAsync(staging->out, device->sets->out, STAGING_BYTES, cudaMemcpyDeviceToHost,
                                 device->download));
    THEN(status, cudaMallocAsync(&device->pool_anchor, 1, device->lanes[LANE_QUICK].stream));
    for (struct cuda_lane *lane = device->lanes; lane < device->lanes + LANES && !status; lane++) {
        cuda_copy(lane->between[0], staging->in, STAGING_BYTES, lane->stream);
        for (size_t i = 0; i < ARRAY_LENGTH(common_sizes); i++)
            cuda_fft_get(lane, common_sizes[i]);
    }
    THEN(status, cudaGetLastError());
    return THEN(status, cudaDeviceSynchronize());
}

static int cuda_open(const struct worker_open *options, struct device **result, struct worker_ready *ready,
                     struct error *error)
{
    struct cudaDeviceProp properties;
    int ordinal = cuda_gpus_find(options->device, error);
    if (ordinal < 0 || cuda_check(cudaSetDevice(ordinal), DEVICE_LOST, "opening the GPU", error) < 0 ||
        cuda_check(cudaGetDeviceProperties(&properties, ordinal), DEVICE_LOST, "opening the GPU", error) < 0)
        return error->code;
    cuda_gpus_move_near(ordinal);
    snprintf(ready->name, sizeof ready->name, "%.90s", properties.name);
    struct device *device = *result = calloc(1, sizeof *device);
    if (!device)
        return error_out_of_memory(error);
    if (cuda_check(allocate(device, options), DEVICE_LOST, "allocating the workspace", error) < 0)
        return DEVICE_LOST;
    return cuda_check(warm_up(device), DEVICE_LOST, "warming up", error);
}

/* Streams and events go with the context. */
static void cuda_close(struct device *device)
{
    for (int i = 0; i < device->set_count; i++) {
        cudaFree(device->sets[i].in);
        cudaFree(device->sets[i].out);
    }
    cudaFree(device->pool_anchor);
    for (int lane = 0; lane < LANE_BULK; lane++)
        cudaFree(device->quick_in[lane]);
    cudaFree(device->tally);
    cudaFreeHost(device->staging);
    for (int lane = 0; lane < LANES; lane++)
        cuda_lane_close(&device->lanes[lane]);
    free(device);
}

/* ---- Plans ---- */

/* A broken context fails allocations too, and must not pass for a full one. */
static int out_of_memory(struct device *device, struct error *error)
{
    cudaGetLastError();
    cudaError_t status = cudaStreamQuery(device->upload);
    if (status != cudaErrorNotReady && cuda_check(status, DEVICE_LOST, "loading a plan", error) < 0)
        return DEVICE_LOST;
    return error_set(error, -ENOMEM, "the GPU has too little free memory for this plan");
}

static bool prepare(struct cuda_lane *lane, const struct stage *stages, int count)
{
    if (cuda_prepare(lane, stages, count))
        return true;
    cuda_fft_clear(lane);
    return cuda_prepare(lane, stages, count);
}

static bool ffts_fit_quick_lane(const struct stage *stages, int count)
{
    for (int k = 0; k < count; k++)
        if (stages[k].fft_size > STAGING_BYTES)
            return false;
    return true;
}

/* Through the quick lane, so that a live job's coefficients do not queue behind bulk copies. */
static cudaError_t upload_tables(struct device *device, char *to, const char *tables, int64_t bytes)
{
    cudaStream_t stream = device->lanes[LANE_QUICK].stream;
    char *staged = device->staging[WORKER_MOST_SHARDS].in;
    cudaError_t status = cudaSuccess;
    for (int64_t done = 0; done < bytes && !status; done += STAGING_BYTES) {
        int64_t part = min64(STAGING_BYTES, bytes - done);
        cuda_copy(to + done, memcpy(staged, tables + done, (size_t)part), part, stream);
        status = cudaStreamSynchronize(stream);
    }
    return THEN(status, cudaGetLastError());
}

/* A plan's state is its tables on the device. Memory from the pool comes and goes without a stall. */
static int cuda_load_plan(struct device *device, const struct plan_image *image, void **tables,
                          struct error *error)
{
    int64_t bytes = image->bytes - image->tables_offset;
    bool prepared = true;
    *tables = NULL;
    for (int lane = ffts_fit_quick_lane(image->stages, image->stage_count) ? LANE_QUICK : LANE_BULK;
         lane < LANES; lane++)
        prepared = prepared && prepare(&device->lanes[lane], image->stages, image->stage_count);
    if (!prepared ||
        (bytes && cudaMallocAsync(tables, (size_t)bytes, device->lanes[LANE_QUICK].stream) != cudaSuccess))
        return out_of_memory(device, error);
    return cuda_check(upload_tables(device, *tables, plan_image_tables(image), bytes), DEVICE_LOST,
                      "loading a plan", error);
}

static void cuda_unload_plan(struct device *device, void *tables)
{
    if (tables)
        cudaFreeAsync(tables, device->lanes[LANE_QUICK].stream);
}

static bool cuda_release_memory(struct device *device, struct memory *memory)
{
    (void)device;
    return pinning_release(memory);
}

/* ---- Shards ---- */

static bool fits_quick_lane(const struct task *task)
{
    return (task->shard.is_live || task->shard.is_small) && transfer_bytes(&task->in) <= STAGING_BYTES &&
           transfer_bytes(&task->out) <= STAGING_BYTES &&
           ffts_fit_quick_lane(task->slice.stages, task->slice.count) &&
           slice_cost(task->slice, range_count(task->shard.out_range)).largest_bytes * task->shard.records <=
               QUICK_ARRAY_BYTES;
}

static enum lane emptier_quick_lane(const struct device *device)
{
    int64_t first = device->started[LANE_QUICK] - device->finished[LANE_QUICK];
    return first > device->started[LANE_QUICK_SECOND] - device->finished[LANE_QUICK_SECOND]
               ? LANE_QUICK_SECOND
               : LANE_QUICK;
}

static cudaError_t run(struct cuda_lane *lane, struct task *task, const void *in, void *out,
                       struct tally *tally)
{
    struct stage_call call = task_call(task);
    call.tables = task->plan_state;
    call.in = in;
    call.out = out;
    call.tally = tally;
    bool accepted = cuda_run(lane, task->slice, &call);
    cudaError_t status = cudaGetLastError();
    return status || accepted ? status : cudaErrorLaunchFailure;
}

static cudaError_t start_quick(struct device *device, struct task *task, struct flight *flight)
{
    struct cuda_lane *lane = &device->lanes[flight->lane];
    struct staging *staging = &device->staging[task->slot];
    /* A plan's first kernel reads its input about once. A later one may go back to it many times. */
    bool reads_in_place = task->shard.first_stage == 0;
    void *in = reads_in_place ? pinning_reach(&task->in, task->slice.stages->in.format) : NULL;
    void *out = pinning_reach(&task->out, task->slice.stages[task->slice.count - 1].out.format);
    if (!in)
        transfer_read(&task->in, in = staging->in);
    if (!reads_in_place)
        cuda_copy(in = device->quick_in[flight->lane], staging->in, transfer_bytes(&task->in), lane->stream);
    staging->tally = (struct tally){0};
    flight->out_is_staged = !out;
    cudaError_t status = run(lane, task, in, out ? out : staging->out, &staging->tally);
    return THEN(status, cudaEventRecord(flight->done, lane->stream));
}

static bool is_worth_staging(const struct transfer *transfer)
{
    return transfer_bytes(transfer) <= SMALL_JOB_BYTES && !pinning_covers(transfer);
}

/* Copies are fastest between addresses that are aligned alike, so samples start as far into a page on the
 * device as they do on the host. */
static int64_t skew(const struct transfer *transfer, struct format format)
{
    return transfer->offsets[0] % format_sample_bytes(format) ? 0 : transfer->offsets[0] % COPY_ALIGNMENT;
}

static char *device_input(const struct task *task, const struct buffer_set *set)
{
    return set->in + skew(&task->in, task->slice.stages->in.format);
}

static char *device_output(const struct task *task, const struct buffer_set *set)
{
    return set->out + skew(&task->out, task->slice.stages[task->slice.count - 1].out.format);
}

static cudaError_t upload(struct device *device, struct task *task, struct buffer_set *set)
{
    char *staged = device->staging[task->slot].in, *in = device_input(task, set);
    /* A single set turns all overlap off. */
    cudaError_t status =
        cudaStreamWaitEvent(device->upload, device->set_count > 1 ? set->computed : set->downloaded, 0);
    if (is_worth_staging(&task->in)) {
        transfer_read(&task->in, staged);
        THEN(status, cudaMemcpyAsync(in, staged, (size_t)transfer_bytes(&task->in), cudaMemcpyHostToDevice,
                                     device->upload));
    } else {
        /* From the start of the page, which is quicker than from the first sample. */
        struct transfer widened = task->in;
        widened.offsets[0] -= in - set->in;
        widened.bytes[0] += in - set->in;
        THEN(status, pinning_copy(&widened, set->in, cudaMemcpyHostToDevice, device->upload));
    }
    return THEN(status, cudaEventRecord(set->uploaded, device->upload));
}

static cudaError_t compute(struct device *device, struct task *task, struct buffer_set *set)
{
    struct cuda_lane *lane = &device->lanes[LANE_BULK];
    cudaError_t status = cudaStreamWaitEvent(lane->stream, set->uploaded, 0);
    THEN(status, cudaStreamWaitEvent(lane->stream, set->downloaded, 0));
    THEN(status, run(lane, task, device_input(task, set), device_output(task, set), device->tally));
    cuda_move_tally(&device->staging[task->slot].tally, device->tally, lane->stream);
    return THEN(status, cudaEventRecord(set->computed, lane->stream));
}

static cudaError_t download(struct device *device, struct task *task, struct buffer_set *set,
                            struct flight *flight)
{
    char *out = device_output(task, set);
    cudaError_t status = cudaStreamWaitEvent(device->download, set->computed, 0);
    flight->out_is_staged = is_worth_staging(&task->out);
    if (flight->out_is_staged)
        THEN(status, cudaMemcpyAsync(device->staging[task->slot].out, out, (size_t)transfer_bytes(&task->out),
                                     cudaMemcpyDeviceToHost, device->download));
    else
        THEN(status, pinning_copy(&task->out, out, cudaMemcpyDeviceToHost, device->download));
    set->downloaded = flight->done;
    return THEN(status, cudaEventRecord(flight->done, device->download));
}

static cudaError_t start_bulk(struct device *device, struct task *task, struct flight *flight)
{
    struct buffer_set *set = &device->sets[flight->turn % device->set_count];
    cudaError_t status = upload(device, task, set);
    THEN(status, compute(device, task, set));
    return THEN(status, download(device, task, set, flight));
}

/* Once anything is queued, every error counts as the loss of the device. Some errors are not sticky, but a
 * new process costs a second, and cures those that are. */
static int cuda_start(struct device *device, struct task *task, struct error *error)
{
    struct flight *flight = &device->flights[task->slot];
    flight->lane = fits_quick_lane(task) ? emptier_quick_lane(device) : LANE_BULK;
    if (!prepare(&device->lanes[flight->lane], task->slice.stages, task->slice.count))
        return out_of_memory(device, error);
    flight->turn = device->started[flight->lane]++;
    flight->started_ns = clock_now_ns();
    cudaError_t status = (flight->lane == LANE_BULK ? start_bulk : start_quick)(device, task, flight);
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

    struct staging *staging = &device->staging[task->slot];
    if (flight->out_is_staged)
        transfer_write(&task->out, staging->out);
    int64_t now_ns = clock_now_ns();
    task->tally = staging->tally;
    task->busy_ns = now_ns - max64(flight->started_ns, device->finished_ns[flight->lane]);
    device->finished_ns[flight->lane] = now_ns;
    device->finished[flight->lane]++;
    return 1;
}

const struct device_ops cuda_device = {
    .open = cuda_open,
    .close = cuda_close,
    .load_plan = cuda_load_plan,
    .unload_plan = cuda_unload_plan,
    .release_memory = cuda_release_memory,
    .start = cuda_start,
    .poll = cuda_poll,
};
