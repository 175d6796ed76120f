/* Runs a chain whose input and output are both in the memory of GPU 0.
 *
 *     nvcc stay_on_gpu.c -lgpudsp -lcuda && ./a.out
 */
#include <cuda.h>
#include <gpudsp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define LENGTH 1048576
#define BITS_OF_ONE 0x3f800000U /* as a float */

static void check(int status)
{
    if (status >= 0)
        return;
    fprintf(stderr, "%s\n", gpudsp_error());
    exit(EXIT_FAILURE);
}

static void check_cuda(CUresult status)
{
    if (status == CUDA_SUCCESS)
        return;
    fprintf(stderr, "CUDA error %d\n", (int)status);
    exit(EXIT_FAILURE);
}

/* Memory from cudaMalloc() cannot be passed to another process. This kind can, and kernels use it alike. */
static gpudsp_buffer *create_on_gpu(gpudsp_client *client, CUdevice gpu, size_t bytes)
{
    CUmemAllocationProp kind = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                .requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
                                .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = gpu}};
    CUmemAccessDesc access = {.location = kind.location, .flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    size_t page;
    check_cuda(cuMemGetAllocationGranularity(&page, &kind, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    struct gpudsp_gpu_memory memory = {.size = sizeof memory, .bytes = (bytes + page - 1) / page * page};

    CUmemGenericAllocationHandle allocation;
    CUdeviceptr address;
    check_cuda(cuMemCreate(&allocation, memory.bytes, &kind, 0));
    check_cuda(cuMemAddressReserve(&address, memory.bytes, 0, 0, 0));
    check_cuda(cuMemMap(address, memory.bytes, 0, allocation, 0));
    check_cuda(cuMemSetAccess(address, memory.bytes, &access, 1));
    check_cuda(cuMemExportToShareableHandle(&memory.fd, allocation, kind.requestedHandleTypes, 0));
    check_cuda(cuMemRelease(allocation));
    check_cuda(cuDeviceGetUuid((CUuuid *)memory.gpu_uuid, gpu));
    memory.data = (void *)address; /* NOLINT(performance-no-int-to-ptr) */

    gpudsp_buffer *buffer;
    check(gpudsp_buffer_import(client, &memory, &buffer));
    close(memory.fd);
    return buffer;
}

int main(void)
{
    CUdevice gpu;
    CUcontext context;
    check_cuda(cuInit(0));
    check_cuda(cuDeviceGet(&gpu, 0));
    check_cuda(cuDevicePrimaryCtxRetain(&context, gpu));
    check_cuda(cuCtxSetCurrent(context));

    gpudsp_client *client;
    struct gpudsp_options options = {.size = sizeof options, .flags = GPUDSP_START_IF_ABSENT};
    struct gpudsp_input input = {.size = sizeof input, .format = "rf32"};
    struct gpudsp_job job = {.size = sizeof job, .length = LENGTH};
    check(gpudsp_connect(&options, &client));
    check(gpudsp_plan_create(client, "fft size=1024 | magnitude", &input, &job.plan));
    size_t spectrum_bytes = gpudsp_plan_info(job.plan)->output_item_bytes;
    job.input.buffer = create_on_gpu(client, gpu, sizeof(float[LENGTH]));
    job.output.buffer = create_on_gpu(client, gpu, LENGTH / 1024 * spectrum_bytes);

    /* Your kernels go here. The daemon knows nothing of your streams, so wait for them. */
    check_cuda(cuMemsetD32((CUdeviceptr)gpudsp_buffer_data(job.input.buffer), BITS_OF_ONE, LENGTH));
    check_cuda(cuCtxSynchronize());

    struct gpudsp_result result = {.size = sizeof result};
    check(gpudsp_submit(&job, 1));
    check(gpudsp_wait(client, GPUDSP_FOREVER, &result));
    if (result.status < 0) {
        fprintf(stderr, "%s\n", result.message);
        return EXIT_FAILURE;
    }

    /* The output is complete, so any stream may now read it. */
    float level;
    check_cuda(cuMemcpyDtoH(&level, (CUdeviceptr)gpudsp_buffer_data(job.output.buffer), sizeof level));
    printf("%d spectra, with %.0f at 0 Hz\n", (int)result.items, level);
    gpudsp_close(client);
    return EXIT_SUCCESS;
}
