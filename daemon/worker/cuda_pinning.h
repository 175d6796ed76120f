/* Pins clients' buffers in place, a slab at a time as they are first used, and copies from and to them. */
#pragma once

#include <cuda_runtime_api.h>

#include "daemon/worker/device.h"

bool pinning_covers(const struct span *span);

/* Where a kernel can read or write the span in place, or NULL. A buffer that small shards keep coming
 * back to is pinned for this. */
void *pinning_reach(const struct span *span);

/* Queues a copy between the span and `device_data`, in the direction `kind`. */
cudaError_t pinning_copy(const struct span *span, void *device_data, enum cudaMemcpyKind kind,
                         cudaStream_t stream);

/* Unpins one slab, which waits for the copies in flight. Returns whether none is left. */
bool pinning_release(struct memory *memory);
