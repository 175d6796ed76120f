/* Clients' memory on this GPU. It comes as a descriptor, and outlasts any worker that maps it. */
#pragma once

#include "daemon/worker/device.h"

/* The device's `import`, `unimport` and `copy`. */
int imports_map(struct memory *memory, struct error *error);
void imports_unmap(struct memory *memory);
int imports_copy(void *to, const void *from, int64_t bytes, struct error *error);

/* Where a kernel can read or write the span in place. NULL if it is in host memory, or has to be copied into
 * one aligned piece. */
static inline void *imports_reach(const struct span *span)
{
    return span->memory->is_on_gpu && span_is_one_piece(span) ? span->memory->data + span->offsets[0] : NULL;
}
