/* What a job is made of: a graph of rings and segments.
 *
 * A *ring* holds a moving stretch of one stage's output. It has one writer and any number of
 * readers. The plan's inputs and outputs have rings in the client's buffers, which may be on a GPU. A
 * *segment* is the stages that run within one shard, and reads and writes rings. Most jobs have one; the
 * rings between several are in scratch memory. A *position* in a ring counts items from the start of the job,
 * through all of its records.
 */
#pragma once

#include "base/list.h"
#include "daemon/protocol.h"
#include "kernels/graph/cost.h"
#include "kernels/plan/plan.h"

/* How large shards should be. None of it affects the output's bits. */
struct shard_policy {
    int64_t bytes;       /* a target, for input and for output */
    int64_t array_bytes; /* a limit, for shard_cost.array_bytes */
    double flops;        /* a target */
    int depth;           /* the shards in flight that keep every worker busy */
    bool is_live;        /* short shards go at once */
    bool is_paced;       /* its input comes as it is sampled, so most shards are the least that can be */
    int64_t batch_bytes; /* a batch's shards are not made smaller than this merely to have `depth` of them */
    int64_t sum_bytes;   /* the input that a shard may take so as to hold a whole block of a sum */
};

enum ring_kind {
    RING_NONE, /* the stage's output never leaves a device */
    RING_INPUT,
    RING_SCRATCH,
    RING_OUTPUT,
};

struct ring {
    enum ring_kind kind;
    uint64_t memory;
    bool is_on_gpu;
    int64_t offset;   /* bytes */
    int64_t capacity; /* items */
    int64_t spare;    /* of a stream's input, the items of that which it could do without */
    int64_t item_bytes;
    struct range range; /* the items of each record that pass through it */

    int64_t before; /* the items that earlier epochs put through it */

    /* Positions. */
    int64_t cut;      /* shards have been made that write up to here */
    int64_t valid;    /* written, with no gap */
    int64_t unneeded; /* by every reader. It may be past `valid`, and is ENDLESS once they all are done */
    int64_t counted;  /* an input's non-finite values are, up to here */
    bool is_finished; /* no more of an input will come */
    bool was_endless; /* and only that has told its length */

    /* For the shards that are cut to fit this ring's items, which its segment's other rings then follow. */
    int64_t shard_items;         /* in a serial segment, rows of its input */
    bool tapers;                 /* those are large, so the last shrink: nothing overlaps the very last one */
    double reads_from, reads_to; /* seconds from an item's own time to those of the items that it reads */
};

struct segment {
    struct subgraph subgraph; /* its given stages and its outputs have rings; the coarsest output is first */
    int64_t shard_records;    /* above 1, shards are whole records */
    struct list shards;       /* in flight, in order */

    /* A *serial* segment is one total that is too long for a shard. Its shards are ranges of its input. */
    bool is_serial;
    struct range rows; /* of each record */
    int64_t rows_cut;  /* through all records */
    int64_t state[2];  /* offsets in scratch memory of two sets of sums, the valid one first */
};

struct job {
    const struct plan *plan;
    struct shard_policy policy;
    int64_t records;
    int64_t *lengths; /* by stage, as graph_lengths() gives them. They follow the rings, in one allocation */
    struct ring *rings;              /* by stage */
    struct range needed[MOST_PORTS]; /* of each input, by the outputs */
    struct segment *segments;        /* each after those whose rings it reads */
    int segment_count;
    int64_t scratch_bytes;
    bool is_halted; /* it gets no more shards */
};

struct shard {
    struct list link;
    struct segment *segment;
    double flops;
    int64_t bytes; /* in and out */
    struct worker_shard order;
    int64_t rows_before; /* a serial segment's rows_cut, before this shard */
    /* Only the starts of these two are used. */
    int64_t cuts_before[MOST_STAGES]; /* of each of the segment's outputs */
    struct worker_span spans[MOST_STAGES];
};

/* The position up to which a ring may be written again. */
static inline int64_t ring_free(const struct ring *ring)
{
    return min64(ring->valid, ring->unneeded);
}

static inline int64_t ring_bytes(const struct ring *ring)
{
    return ring->capacity * ring->item_bytes;
}

/* The position after a ring's last item. */
static inline int64_t job_ring_end(const struct job *job, const struct ring *ring)
{
    return range_count(ring->range) * job->records;
}

/* The bytes that pass through a ring in the whole job. */
static inline int64_t job_ring_total_bytes(const struct job *job, const struct ring *ring)
{
    return multiply_saturating(job_ring_end(job, ring), ring->item_bytes);
}

/* Whether nothing from `position` on will be written to a ring, or is wanted any more. */
static inline bool job_ring_is_spent(const struct job *job, const struct ring *ring, int64_t position)
{
    return position >= job_ring_end(job, ring) || (ring->kind == RING_SCRATCH && ring->unneeded == ENDLESS);
}

static inline struct ring *job_output_ring(const struct job *job, int output)
{
    return &job->rings[job->plan->graph.outputs[output]];
}
