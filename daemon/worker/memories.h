/* The memory that the daemon has handed to this worker. All of this is for the main thread. */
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
void memories_add(struct memories *memories, uint64_t id, int fd, int64_t bytes);
void memories_drop(struct memories *memories, uint64_t id);

/* NULL if it could not be added. */
struct memory *memories_find(const struct memories *memories, uint64_t id);

/* Has a buffer pinned that quick shards keep coming back to. The hub is locked. */
void memories_count_quick_use(struct memories *memories, struct memory *memory);
