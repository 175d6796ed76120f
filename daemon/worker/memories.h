/* The memory that the daemon has handed to this worker. All but importing is for the main thread. */
#pragma once

#include "base/id_map.h"
#include "daemon/worker/helper.h"

struct memories {
    struct helper helper;
    struct id_map map;
};

void memories_start(struct memories *memories, struct hub *hub);
void memories_stop(struct memories *memories);

/* What cannot be added fails the shards that need it. */
void memories_add(struct memories *memories, uint64_t id, int fd, struct worker_memory about);
void memories_drop(struct memories *memories, uint64_t id);

/* NULL if it could not be added. */
struct memory *memories_find(const struct memories *memories, uint64_t id);

/* Importing takes a millisecond or more. So, as with pinning, the bulk thread does it, for the first shard.
 */
static inline bool memory_awaits_import(const struct memory *memory)
{
    return memory->is_on_gpu && !memory->device_state;
}

int memories_import(const struct hub *hub, struct memory *memory, struct error *error);

/* Has a buffer pinned that quick shards keep coming back to. The hub is locked. */
void memories_count_quick_use(struct memories *memories, struct memory *memory);
