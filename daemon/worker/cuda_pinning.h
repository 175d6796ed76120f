/* Pins clients' buffers in place, a slab at a time as they are first used, and copies from and to them. */
#pragma once

#include <cuda_runtime_api.h>

#include "daemon/worker/device.h"

bool pinning_covers(const struct span *span);

/* Where a kernel can read or write the span in place, or NULL. */
void *pinning_reach(const struct span *span);

/* Queues a copy between the span and `device_data`, in the direction `kind`. */
cudaError_t pinning_copy(const struct span *span, void *device_data, enum cudaMemcpyKind kind,
                         cudaStream_t stream);

void pinning_pin_if_small(struct memory *memory);

/* Waits for the copies in flight. No other thread may be using the memory. */
void pinning_unpin_slab(struct memory *memory);
