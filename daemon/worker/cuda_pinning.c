#include "daemon/worker/cuda_pinning.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "daemon/worker/cuda_gpus.h"

/* Pinning stalls this process's launches for a few milliseconds at this size. A copy cannot cross from
 * one pinned slab to the next, so smaller ones would mean more copies. */
#define SLAB_BYTES (64 * MIB)

enum slab_state {
    SLAB_UNTRIED,
    SLAB_PINNED,
    SLAB_REFUSED,
};

/* A memory's device_state has one of these for each slab. */
struct slab {
    _Atomic enum slab_state state;
    void *reached; /* its address for kernels, once pinned. Asking the driver each time slows small jobs */
};

static int64_t slab_count(const struct memory *memory)
{
    return divide_up(memory->bytes, SLAB_BYTES);
}

static enum slab_state state_of(const struct memory *memory, int64_t slab)
{
    const struct slab *slabs = memory->device_state;
    return slabs ? slabs[slab].state : SLAB_UNTRIED;
}

static enum slab_state register_slab(const struct memory *memory, int64_t slab, void **reached)
{
    static bool warned;
    char *data = memory->data + slab * SLAB_BYTES;
    size_t bytes = (size_t)min64(SLAB_BYTES, memory->bytes - slab * SLAB_BYTES);
    struct error error;
    /* Most of the time goes in faulting the pages in. Left to the driver, that would hold up every launch. */
    madvise(data, bytes, MADV_POPULATE_WRITE);
    if (cuda_check(cudaHostRegister(data, bytes, cudaHostRegisterMapped), -ENOMEM, "pinning a buffer",
                   &error) == 0) {
        cudaHostGetDevicePointer(reached, data, 0);
        return SLAB_PINNED;
    }
    cudaGetLastError();
    error_append(&error, "; such buffers are copied unpinned, which is several times slower");
    if (!warned)
        worker_warn(error.text);
    warned = true;
    return SLAB_REFUSED;
}

/* Both the bulk thread and the memory's helper pin. */
static void pin(struct memory *memory, int64_t slab)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (state_of(memory, slab) != SLAB_UNTRIED)
        return;
    pthread_mutex_lock(&lock);
    if (!memory->device_state)
        memory->device_state = calloc((size_t)slab_count(memory), sizeof(struct slab));
    struct slab *slabs = memory->device_state;
    if (slabs && slabs[slab].state == SLAB_UNTRIED)
        slabs[slab].state = register_slab(memory, slab, &slabs[slab].reached);
    pthread_mutex_unlock(&lock);
}

void pinning_pin_if_small(struct memory *memory)
{
    if (memory->bytes <= SLAB_BYTES / 4)
        pin(memory, 0);
}

bool pinning_covers(const struct span *span)
{
    for (int run = 0; run < 2 && span->bytes[run]; run++) {
        int64_t end = span->offsets[run] + span->bytes[run];
        for (int64_t slab = span->offsets[run] / SLAB_BYTES; slab * SLAB_BYTES < end; slab++)
            if (state_of(span->memory, slab) != SLAB_PINNED)
                return false;
    }
    return true;
}

void *pinning_reach(const struct span *span)
{
    int64_t slab = span->offsets[0] / SLAB_BYTES, offset = span->offsets[0] % SLAB_BYTES;
    if (!span->bytes[0] || !span_is_one_piece(span) || offset + span->bytes[0] > SLAB_BYTES ||
        !pinning_covers(span))
        return NULL;
    const struct slab *slabs = span->memory->device_state;
    return slabs[slab].reached ? (char *)slabs[slab].reached + offset : NULL;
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

void pinning_unpin_slab(struct memory *memory)
{
    struct slab *slabs = memory->device_state;
    for (int64_t slab = 0; slab < slab_count(memory); slab++) {
        if (slabs[slab].state == SLAB_PINNED) {
            cudaHostUnregister(memory->data + slab * SLAB_BYTES);
            slabs[slab].state = SLAB_UNTRIED;
            return;
        }
    }
    memory->device_state = NULL;
    free(slabs);
}
