#include "daemon/worker/cuda_gpus.h"

#include <numa.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define UUID_TEXT_BYTES 37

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

static void read_uuid(int ordinal, char *text)
{
    struct cudaDeviceProp properties = {0};
    cudaGetDeviceProperties(&properties, ordinal);
    for (int i = 0; i < 16; i++)
        text += sprintf(text, i == 4 || i == 6 || i == 8 || i == 10 ? "-%02x" : "%02x",
                        (unsigned char)properties.uuid.bytes[i]);
}

int cuda_gpus_find(const char *name, struct error *error)
{
    int count = count_gpus(error);
    const char *dash = strchr(name, '-');
    for (int ordinal = 0; ordinal < count; ordinal++) {
        char uuid[UUID_TEXT_BYTES];
        if (dash)
            read_uuid(ordinal, uuid);
        if (dash ? strcasecmp(dash + 1, uuid) == 0 : strtol(name, NULL, 10) == ordinal)
            return ordinal;
    }
    return count < 0 ? count
                     : error_set(error, -ENODEV, "there is no GPU %s among the %d visible", name, count);
}

void cuda_gpus_move_near(int ordinal)
{
    int node = -1;
    cudaDeviceGetAttribute(&node, cudaDevAttrHostNumaId, ordinal);
    cudaGetLastError(); /* a driver that does not know is no fault */
    if (node >= 0 && numa_available() >= 0 && numa_max_node() > 0 && numa_run_on_node(node) == 0)
        numa_set_preferred(node);
}

int cuda_gpus_list(void)
{
    struct error error;
    int count = count_gpus(&error);
    if (count < 0)
        puts(error.text);
    for (int ordinal = 0; ordinal < count; ordinal++) {
        char uuid[UUID_TEXT_BYTES];
        read_uuid(ordinal, uuid);
        printf("cuda:%d\tcuda:GPU-%s\n", ordinal, uuid);
    }
    return count < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
