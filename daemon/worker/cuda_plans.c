/* Loading plans and transforms onto a GPU, and running their kernels. */
#include <stdlib.h>

#include "base/clock.h"
#include "daemon/worker/cuda_device.h"
#include "daemon/worker/cuda_precompile.h"

/* A broken context fails allocations too, and must not pass for a full one. */
static int out_of_memory(cudaStream_t stream, struct error *error)
{
    cudaGetLastError();
    if (cuda_check(cudaStreamSynchronize(stream), DEVICE_LOST, "loading a plan", error) < 0)
        return DEVICE_LOST;
    return error_set(error, -ENOMEM, "the GPU has too little free memory for this plan");
}

/* With a kernel, so that a live job's coefficients do not queue behind bulk copies. */
static cudaError_t upload_tables(struct device *device, char *to, const char *tables, int64_t bytes)
{
    char *staged = device->staging[WORKER_MOST_SHARDS].in;
    cudaError_t status = cudaSuccess;
    for (int64_t done = 0; done < bytes && !status; done += STAGING_BYTES) {
        int64_t part = min64(STAGING_BYTES, bytes - done);
        cuda_copy(to + done, memcpy(staged, tables + done, (size_t)part), part, device->plan_stream);
        status = cudaStreamSynchronize(device->plan_stream);
    }
    return THEN(status, cudaGetLastError());
}

int cuda_load_plan(struct device *device, const struct plan_image *image, void **state, struct error *error)
{
    struct graph graph = plan_image_graph(image);
    int64_t bytes = image->bytes - image->tables_offset;
    struct loaded_plan *plan = calloc(1, sizeof *plan);
    if (!plan || (bytes && cuda_allocate(&plan->tables, bytes, device->plan_stream) != cudaSuccess)) {
        free(plan);
        return out_of_memory(device->plan_stream, error);
    }
    passes_fuse_kernels(&graph, cuda_traits, plan->fusions);
    for (int i = 0; i < graph.input_count; i++)
        plan->is_read_once[i] = graph_reader_count(&graph, i) == 1;
    *state = plan;
    return cuda_check(upload_tables(device, plan->tables, plan_image_tables(image), bytes), DEVICE_LOST,
                      "loading a plan", error);
}

void cuda_unload_plan(struct device *device, void *state)
{
    struct loaded_plan *plan = state;
    cuda_free(plan->tables, device->plan_stream);
    free(plan);
}

/* Its state is a struct cuda_fft for each lane. */
int cuda_make_fft(struct device *device, int64_t size, void **state, struct error *error)
{
    struct cuda_fft *ffts = calloc(LANES, sizeof *ffts);
    if (!ffts)
        return error_out_of_memory(error);
    if (clock_now_ns() < device->live_until_ns)
        precompile_fft(device->ordinal, size);
    for (int lane = cuda_fft_fits_quick_lane(size) ? LANE_QUICK : LANE_BULK; lane < LANES; lane++) {
        if (!cuda_fft_make(&device->lanes[lane], (int)size, device->fft_stream, &ffts[lane])) {
            cuda_destroy_fft(device, ffts);
            return out_of_memory(device->fft_stream, error);
        }
    }
    *state = ffts;
    return 0;
}

void cuda_destroy_fft(struct device *device, void *state)
{
    struct cuda_fft *ffts = state;
    for (int lane = 0; lane < LANES; lane++)
        cuda_fft_destroy(&ffts[lane], device->fft_stream);
    free(ffts);
}

cudaError_t cuda_run_task(struct device *device, enum lane lane, struct task *task, struct tally *tally)
{
    const struct loaded_plan *plan = task->plan_state;
    struct shard_call call = task_call(task);
    void *ffts[MOST_STAGES] = {NULL};
    for (int i = 0; i < task->fft_count; i++) {
        int stage = task->fft_loads[i].stage;
        ffts[stage] = (struct cuda_fft *)task->ffts[stage] + lane;
    }
    call.tables = plan->tables;
    call.tally = tally;
    call.ffts = ffts;
    bool accepted = cuda_run(&device->lanes[lane], plan->fusions, &call);
    cudaError_t status = cudaGetLastError();
    return status || accepted ? status : cudaErrorLaunchFailure;
}
