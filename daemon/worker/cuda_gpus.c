#include "daemon/worker/cuda_gpus.h"

#include <numa.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

int cuda_check(cudaError_t status, int code, const char *doing, struct error *error)
{
    if (status == cudaSuccess)
        return 0;
    return error_set(error, code, "CUDA error %d while %s: %s", (int)status, doing,
                     cudaGetErrorString(status));
}

static int count_gpus(struct error *error)
{
    int count = 0;
    return cuda_check(cudaGetDeviceCount(&count), -ENODEV, "looking for GPUs", error) < 0 ? -ENODEV : count;
}

struct gpu_uuid cuda_gpus_uuid(int ordinal)
{
    struct cudaDeviceProp properties = {0};
    struct gpu_uuid uuid;
    cudaGetDeviceProperties(&properties, ordinal);
    memcpy(&uuid, &properties.uuid, sizeof uuid);
    return uuid;
}

int cuda_gpus_find(const char *name, struct error *error)
{
    int count = count_gpus(error);
    const char *dash = strchr(name, '-');
    for (int ordinal = 0; ordinal < count; ordinal++)
        if (dash ? strcasecmp(dash, strchr(gpu_uuid_text(cuda_gpus_uuid(ordinal)).text, '-')) == 0
                 : strtol(name, NULL, 10) == ordinal)
            return ordinal;
    return count < 0 ? count
                     : error_set(error, -ENODEV, "there is no GPU %s among the %d visible", name, count);
}

/* Before driver 570 a process sees only the first MIG slice, unless it is told of another before CUDA starts.
 */
int cuda_gpus_take(const char *name, struct error *error)
{
    if (strncmp(name, "MIG-", 4) != 0)
        return cuda_gpus_find(name, error);
    setenv("CUDA_VISIBLE_DEVICES", name, 1);
    return count_gpus(error) > 0 ? 0 : error_set(error, -ENODEV, "there is no GPU %s", name);
}

/* Within the cores that the process was given, as by taskset or Slurm. */
static bool run_on_node(int node)
{
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) < 0)
        return false;
    for (int core = 0; core < CPU_SETSIZE; core++)
        if (CPU_ISSET(core, &cores) && numa_node_of_cpu(core) != node)
            CPU_CLR(core, &cores);
    return CPU_COUNT(&cores) > 0 && sched_setaffinity(0, sizeof cores, &cores) == 0;
}

void cuda_gpus_move_near(int ordinal)
{
    int node = -1;
    cudaDeviceGetAttribute(&node, cudaDevAttrHostNumaId, ordinal);
    cudaGetLastError(); /* a driver that does not know is no fault */
    if (node >= 0 && numa_available() >= 0 && numa_max_node() > 0 && run_on_node(node))
        numa_set_preferred(node);
}

int cuda_gpus_list(void)
{
    struct error error;
    int count = count_gpus(&error);
    if (count < 0)
        puts(error.text);
    for (int ordinal = 0; ordinal < count; ordinal++) {
        size_t free_bytes = 0, all_bytes;
        cudaError_t status = cudaSetDevice(ordinal);
        THEN(status, cudaMemGetInfo(&free_bytes, &all_bytes));
        printf("cuda:%d\tcuda:%s\t%zu\t%s\n", ordinal, gpu_uuid_text(cuda_gpus_uuid(ordinal)).text,
               free_bytes, status ? cudaGetErrorString(status) : "");
    }
    return count < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
