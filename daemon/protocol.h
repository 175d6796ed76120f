/* What the daemon and a worker say to each other, in the framing of client/wire. Both come from one build,
 * so unlike the clients' protocol this may change freely. */
#pragma once

#include "client/wire/packet.h"
#include "kernels/graph/stage.h"

#define WORKER_SOCKET_FD 3
#define WORKER_FOLDER "../libexec/gpudsp/" /* from the daemon's own */

/* A worker holds enough bulk shards to keep its link busy, and beside them a few small or live ones. */
#define WORKER_BULK_SHARDS 4
#define WORKER_QUICK_SHARDS 16
#define WORKER_MOST_SHARDS (WORKER_BULK_SHARDS + WORKER_QUICK_SHARDS)
#define LIVE_SHARD_BYTES (512 * KIB)
#define SMALL_JOB_BYTES (256 * KIB)

enum worker_type {
    /* To the worker. */
    WORKER_OPEN = 1,    /* worker_open: always the first */
    WORKER_MEMORY_ADD,  /* a descriptor, and its size as an int64_t */
    WORKER_MEMORY_DROP, /* no shard uses it any more */
    WORKER_PLAN_ADD,    /* a descriptor: the plan's image */
    WORKER_PLAN_DROP,
    WORKER_PING,  /* answered with READY once all before it is done */
    WORKER_SHARD, /* worker_shard */

    /* From the worker. */
    WORKER_READY,   /* worker_ready */
    WORKER_DONE,    /* worker_done, and text if it failed */
    WORKER_WARNING, /* text for the log */
    WORKER_FATAL,   /* text: why it is about to exit */
};

struct worker_open {
    int64_t array_bytes; /* no array of a shard is larger */
    int32_t buffers;
    char device[68]; /* "0", "GPU-<uuid>", or "" for a CPU */
};

struct worker_ready {
    char name[96];
};

/* Bytes in a ring: they start `start` bytes into it, and continue at its beginning if they reach its end. */
struct worker_span {
    uint64_t memory;
    int64_t ring_offset, ring_bytes;
    int64_t start, bytes;
};

struct worker_shard {
    uint64_t plan;
    int32_t first_stage, end_stage;
    int64_t length; /* of a record at the plan's input, or ENDLESS */
    int64_t records;
    struct range in_range, out_range;
    int64_t count_from; /* an earlier shard has counted the non-finite input before this item */
    struct worker_span in, out;
    /* A fold carries its sums from one place to the other, in the memory of `in`. */
    int64_t state_from, state_to;
    bool folds, is_live, is_small;
};

struct worker_done {
    int32_t status;
    uint32_t underflow;
    int64_t clipped, non_finite;
    int64_t busy_ns;
};
