/* gpudsp-link-probe GPU...: the ceiling that `gpudsp bench` compares with.
 *
 * For each line "UP DOWN" on stdin it prints the seconds that bare cudaMemcpyAsync calls take to move that
 * many bytes each way at once, from pinned memory, shared equally between the GPUs. It tries one copy each
 * way and 16 MiB chunks, and gives the better. It shares no code with the worker's transfers. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "daemon/worker/cuda_gpus.h"

#define MOST_GPUS 64

struct direction {
    cudaStream_t stream;
    char *host, *device;
    int64_t room;
};

struct gpu {
    int ordinal;
    struct direction ways[2]; /* up, down */
};

static cudaError_t make_room(struct direction *way, int64_t bytes)
{
    cudaError_t status =
        way->stream ? cudaSuccess : cudaStreamCreateWithFlags(&way->stream, cudaStreamNonBlocking);
    if (bytes <= way->room)
        return status;
    THEN(status, cudaFreeHost(way->host));
    THEN(status, cudaFree(way->device));
    THEN(status, cudaHostAlloc((void **)&way->host, (size_t)bytes, cudaHostAllocDefault));
    THEN(status, cudaMalloc((void **)&way->device, (size_t)bytes));
    way->room = bytes;
    if (!status)
        memset(way->host, 0x5a, (size_t)bytes);
    return status;
}

static cudaError_t queue_copies(struct gpu *gpu, const int64_t *bytes, int64_t chunk)
{
    const struct direction *up = &gpu->ways[0], *down = &gpu->ways[1];
    cudaError_t status = cudaSetDevice(gpu->ordinal);
    for (int64_t at = 0; at < max64(bytes[0], bytes[1]); at += chunk) {
        if (at < bytes[0])
            THEN(status, cudaMemcpyAsync(up->device + at, up->host + at, (size_t)min64(chunk, bytes[0] - at),
                                         cudaMemcpyHostToDevice, up->stream));
        if (at < bytes[1])
            THEN(status,
                 cudaMemcpyAsync(down->host + at, down->device + at, (size_t)min64(chunk, bytes[1] - at),
                                 cudaMemcpyDeviceToHost, down->stream));
    }
    return status;
}

static cudaError_t measure(struct gpu *gpus, int count, const int64_t *bytes, int64_t *best_ns)
{
    const int64_t chunks[] = {max64(bytes[0], bytes[1]), 16 * MIB};
    cudaError_t status = cudaSuccess;
    for (int i = 0; i < count; i++) {
        THEN(status, cudaSetDevice(gpus[i].ordinal));
        for (int way = 0; way < 2; way++)
            THEN(status, make_room(&gpus[i].ways[way], bytes[way]));
    }
    *best_ns = INT64_MAX;
    for (size_t attempt = 0; attempt < ARRAY_LENGTH(chunks) && !status; attempt++) {
        int64_t started_ns = clock_now_ns();
        for (int i = 0; i < count; i++)
            THEN(status, queue_copies(&gpus[i], bytes, chunks[attempt]));
        for (int i = 0; i < 2 * count; i++)
            THEN(status, cudaStreamSynchronize(gpus[i / 2].ways[i % 2].stream));
        *best_ns = min64(*best_ns, clock_now_ns() - started_ns);
    }
    return status;
}

static int serve(char **names, int name_count, struct error *error)
{
    static struct gpu gpus[MOST_GPUS];
    int count = 0;
    for (int i = 0; i < name_count && count < MOST_GPUS; i++) {
        int ordinal = cuda_gpus_find(names[i], error), seen = 0;
        if (ordinal < 0)
            return ordinal;
        while (seen < count && gpus[seen].ordinal != ordinal)
            seen++;
        gpus[seen].ordinal = ordinal;
        count += seen == count;
    }
    if (count == 0)
        return error_set(error, -EINVAL, "name at least one GPU");
    if (count == 1)
        cuda_gpus_move_near(gpus->ordinal);
    for (char line[64], *rest; fgets(line, sizeof line, stdin);) {
        int64_t bytes[2], best_ns;
        bytes[0] = divide_up(strtoll(line, &rest, 10), count);
        bytes[1] = divide_up(strtoll(rest, NULL, 10), count);
        if (cuda_check(measure(gpus, count, bytes, &best_ns), -EIO, "measuring the link", error) < 0)
            return -EIO;
        printf("%.9f\n", (double)best_ns / SECOND_NS);
        fflush(stdout);
    }
    return 0;
}

int main(int argc, char **argv)
{
    struct error error;
    if (serve(argv + 1, argc - 1, &error) == 0)
        return EXIT_SUCCESS;
    fprintf(stderr, "gpudsp-link-probe: %s\n", error.text);
    return EXIT_FAILURE;
}
