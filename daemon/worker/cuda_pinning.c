#include "daemon/worker/cuda_pinning.h"

#include <stdlib.h>

#include "daemon/worker/cuda_gpus.h"

/* Pinning stalls this process's launches for a few milliseconds at this size. A copy cannot cross from
 * one pinned slab to the next, so smaller ones would mean more copies. */
#define SLAB_BYTES (64 * MIB)

/* By then, staging has cost about as much as pinning will. */
#define USES_WORTH_PINNING 128

enum slab_state {
    SLAB_UNTRIED,
    SLAB_PINNED,
    SLAB_REFUSED,
};

static void pin(struct memory *memory, int64_t slab)
{
    static bool warned;
    if (!memory->device_state)
        memory->device_state = calloc((size_t)divide_up(memory->bytes, SLAB_BYTES), 1);
    uint8_t *states = memory->device_state;
    if (!states || states[slab] != SLAB_UNTRIED)
        return;
    int64_t offset = slab * SLAB_BYTES;
    cudaError_t status = cudaHostRegister(
        memory->data + offset, (size_t)min64(SLAB_BYTES, memory->bytes - offset), cudaHostRegisterMapped);
    states[slab] = status == cudaSuccess ? SLAB_PINNED : SLAB_REFUSED;
    struct error error;
    if (cuda_check(status, -ENOMEM, "pinning a buffer", &error) == 0)
        return;
    cudaGetLastError();
    error_append(&error, "; such buffers are copied unpinned, which is several times slower");
    if (!warned)
        worker_warn(error.text);
    warned = true;
}

bool pinning_covers(const struct span *span)
{
    const uint8_t *states = span->memory->device_state;
    for (int run = 0; run < 2 && span->bytes[run]; run++) {
        int64_t end = span->offsets[run] + span->bytes[run];
        for (int64_t slab = span->offsets[run] / SLAB_BYTES; slab * SLAB_BYTES < end; slab++)
            if (!states || states[slab] != SLAB_PINNED)
                return false;
    }
    return true;
}

void *pinning_reach(const struct span *span)
{
    struct memory *memory = span->memory;
    int64_t offset = span->offsets[0];
    void *reached = NULL;
    if (++memory->small_uses == USES_WORTH_PINNING && memory->bytes <= SLAB_BYTES / 4)
        pin(memory, 0);
    if (span->bytes[0] && !span->bytes[1] && offset % format_sample_bytes(span->format) == 0 &&
        offset % SLAB_BYTES + span->bytes[0] <= SLAB_BYTES && pinning_covers(span))
        cudaHostGetDevicePointer(&reached, memory->data + offset, 0);
    return reached;
}

cudaError_t pinning_copy(const struct span *span, void *device_data, enum cudaMemcpyKind kind,
                         cudaStream_t stream)
{
    cudaError_t status = cudaSuccess;
    char *device = device_data;
    for (int run = 0; run < 2; run++) {
        int64_t offset = span->offsets[run], end = offset + span->bytes[run];
        for (int64_t bytes; offset < end && !status; offset += bytes, device += bytes) {
            char *host = span->memory->data + offset;
            bytes = min64(end - offset, SLAB_BYTES - offset % SLAB_BYTES);
            pin(span->memory, offset / SLAB_BYTES);
            status = kind == cudaMemcpyHostToDevice
                         ? cudaMemcpyAsync(device, host, (size_t)bytes, kind, stream)
                         : cudaMemcpyAsync(host, device, (size_t)bytes, kind, stream);
        }
    }
    return status;
}

bool pinning_release(struct memory *memory)
{
    uint8_t *states = memory->device_state;
    uint8_t *pinned = memchr(states, SLAB_PINNED, (size_t)divide_up(memory->bytes, SLAB_BYTES));
    if (pinned) {
        cudaHostUnregister(memory->data + (pinned - states) * SLAB_BYTES);
        *pinned = SLAB_UNTRIED;
        return false;
    }
    free(states);
    memory->device_state = NULL;
    return true;
}
