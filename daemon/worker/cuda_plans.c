/* Loading plans onto a GPU, and running their kernels. */
#include <stdlib.h>

#include "daemon/worker/cuda_device.h"

/* A broken context fails allocations too, and must not pass for a full one. */
static int out_of_memory(struct device *device, struct error *error)
{
    cudaGetLastError();
    cudaError_t status = cudaStreamQuery(device->upload);
    if (status != cudaErrorNotReady && cuda_check(status, DEVICE_LOST, "loading a plan", error) < 0)
        return DEVICE_LOST;
    return error_set(error, -ENOMEM, "the GPU has too little free memory for this plan");
}

static bool prepare_all(struct cuda_lane *lane, const struct stage *stages, const uint8_t *indices, int count)
{
    for (int i = 0; i < count; i++)
        if (!cuda_prepare(lane, &stages[indices[i]]))
            return false;
    return true;
}

/* Other plans' FFTs make way, if need be. */
static bool prepare(struct cuda_lane *lane, const struct stage *stages, const uint8_t *indices, int count)
{
    if (prepare_all(lane, stages, indices, count))
        return true;
    cuda_fft_clear(lane);
    return prepare_all(lane, stages, indices, count);
}

static bool prepare_lanes(struct device *device, const struct graph *graph)
{
    uint8_t indices[MOST_STAGES];
    int count = 0;
    bool is_quick = true;
    for (int k = graph->input_count; k < graph->count; k++) {
        indices[count++] = (uint8_t)k;
        is_quick &= cuda_fft_fits_quick_lane(&graph->stages[k]);
    }
    for (int lane = is_quick ? LANE_QUICK : LANE_BULK; lane < LANES; lane++)
        if (!prepare(&device->lanes[lane], graph->stages, indices, count))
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

/* Memory from the pool comes and goes without a stall. */
cudaError_t cuda_allocate_tables(struct device *device, void **tables, int64_t bytes)
{
    return device->has_pool ? cudaMallocAsync(tables, (size_t)bytes, device->lanes[LANE_QUICK].stream)
                            : cudaMalloc(tables, (size_t)bytes);
}

int cuda_load_plan(struct device *device, const struct plan_image *image, void **state, struct error *error)
{
    struct graph graph = plan_image_graph(image);
    int64_t bytes = image->bytes - image->tables_offset;
    struct loaded_plan *plan = calloc(1, sizeof *plan);
    *state = NULL;
    if (!plan || !prepare_lanes(device, &graph) ||
        (bytes && cuda_allocate_tables(device, &plan->tables, bytes) != cudaSuccess)) {
        free(plan);
        return out_of_memory(device, error);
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
    if (plan->tables && device->has_pool)
        cudaFreeAsync(plan->tables, device->lanes[LANE_QUICK].stream);
    else if (plan->tables)
        cudaFree(plan->tables);
    free(plan);
}

int cuda_prepare_task(struct device *device, struct cuda_lane *lane, const struct task *task,
                      struct error *error)
{
    const struct subgraph *subgraph = &task->subgraph;
    if (prepare(lane, subgraph->stages, subgraph->members + subgraph->given_count,
                subgraph->count - subgraph->given_count))
        return 0;
    return out_of_memory(device, error);
}

cudaError_t cuda_run_task(struct cuda_lane *lane, struct task *task, struct tally *tally)
{
    const struct loaded_plan *plan = task->plan_state;
    struct shard_call call = task_call(task);
    call.tables = plan->tables;
    call.tally = tally;
    bool accepted = cuda_run(lane, plan->fusions, &call);
    cudaError_t status = cudaGetLastError();
    return status || accepted ? status : cudaErrorLaunchFailure;
}
