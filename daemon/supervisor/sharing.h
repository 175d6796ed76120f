/* The buffers, scratch memory and plans that workers hold. */
#pragma once

#include "daemon/supervisor/workers.h"

/* A file that workers are sent when they first need it. */
struct shared {
    struct list link;
    uint64_t id;
    int fd;
    int64_t bytes;
    int64_t load_ns; /* a generous bound on loading it, if it is a plan */
    int gpu;         /* the number of the one that has this memory; ANY_DEVICE for a memfd */
    bool is_plan;
    bool is_warm;     /* every worker loads it before it is ready */
    uint64_t workers; /* that have it */
};

/* Takes over `fd`. */
void sharing_add(struct pool *pool, struct shared *shared, int fd, int64_t bytes, bool is_plan);
void sharing_set_warm(struct pool *pool, struct shared *shared, bool is_warm);

/* No shard may be using it. */
void sharing_withdraw(struct pool *pool, struct shared *shared);

/* Sends it to the worker, unless that has it. */
void sharing_offer(struct worker *worker, struct shared *shared);

/* For the start of a worker's process, and for its end. */
void sharing_offer_warm(struct worker *worker);
void sharing_forget(const struct worker *worker);
