/* What the daemon and a worker say to each other, in the framing of client/wire. Both come from one build,
 * so unlike the clients' protocol this may change freely. */
#pragma once

#include "base/gpu_uuid.h"
#include "client/wire/packet.h"
#include "kernels/graph/graph.h"

#define WORKER_SOCKET_FD 3
#define WORKER_PROGRAM_FD 4 /* through which it was started */
#define WORKER_PROGRAM_PATH "/proc/self/fd/4"
#define WORKER_FOLDER "../libexec/gpudsp/" /* from the daemon's own */

/* A worker holds enough bulk shards to keep its link busy, and beside them a few live ones and as many small.
 */
#define WORKER_BULK_SHARDS 4
#define WORKER_QUICK_SHARDS 16
#define WORKER_MOST_SHARDS (WORKER_BULK_SHARDS + 2 * WORKER_QUICK_SHARDS)
#define LIVE_SHARD_BYTES (512 * KIB)
#define SMALL_JOB_BYTES LIVE_SHARD_BYTES

enum worker_type {
    /* To the worker. */
    WORKER_OPEN = 1,    /* worker_open: always the first */
    WORKER_MEMORY_ADD,  /* worker_memory, and a descriptor */
    WORKER_MEMORY_DROP, /* no shard uses it any more */
    WORKER_PLAN_ADD,    /* a descriptor: the plan's image */
    WORKER_PLAN_DROP,
    WORKER_PING,   /* answered with READY once all before it is done */
    WORKER_SHARD,  /* worker_shard, and in the tail its worker_spans */
    WORKER_CANCEL, /* that shard may stop unfinished. It still gets its DONE */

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
    struct gpu_uuid uuid; /* if it is a GPU */
};

struct worker_memory {
    int64_t bytes;
    bool is_on_gpu;
};

/* The items `range` of each of a shard's records, in the ring of one stage. They start `start` bytes into it,
 * and continue at its beginning if they reach its end. */
struct worker_span {
    int32_t stage;
    bool is_scratch; /* its memory lasts only as long as the job */
    struct range range;
    uint64_t memory;
    int64_t ring_offset, ring_bytes;
    int64_t start, bytes;
    int64_t position; /* the items that pass through the ring before these, in the whole job */
    int64_t counted;  /* of its first items, earlier shards have counted the non-finite values */
};

_Static_assert(MOST_STAGES * sizeof(struct worker_span) <= WIRE_INLINE_TAIL_BYTES,
               "spans need no descriptor");

/* Its spans say which stages to run: first come those that are given, and then the outputs. */
struct worker_shard {
    uint64_t plan;
    uint64_t job;                /* no other job or source has had this number */
    uint64_t source;             /* likewise, if its input is one; or 0 */
    int64_t lengths[MOST_PORTS]; /* of a record of each of the plan's inputs, or ENDLESS */
    int64_t records;
    int32_t given_count, span_count;
    /* A serial total carries its sums from one offset to the other, in the memory of its first span. */
    int64_t state_from, state_to;
    bool is_serial, is_live;
    bool is_quick; /* it is live or small, and short enough to run beside others that are */
};

struct worker_done {
    int32_t status;
    uint32_t underflow, overflow;
    int64_t clipped;
    int64_t non_finite, non_finite_again; /* the second had been counted, as far as the daemon knew */
    int64_t busy_ns;
    bool is_loading; /* the worker is still at a plan or a transform, perhaps for a job that has gone */
};
