/* A job's geometry: rings, their counters, and the shards that they allow. Pure logic, with no I/O.
 *
 * A job is a row of segments with a ring before and after each. Most have one segment. A chain is cut where
 * a single output would need too much input for one shard, and the rings at the cuts are in scratch memory.
 * Positions in a ring count items from the start of the job, through all of its records. */
#pragma once

#include "base/list.h"
#include "daemon/protocol.h"
#include "kernels/plan/plan.h"

/* What the job is asked to do with each record. An end may be ENDLESS. */
struct extent {
    int64_t length, records;
    struct range input, output;
};

/* How large shards should be. None of it affects the output's bits. */
struct shard_policy {
    int64_t bytes;       /* a target, for input and for output */
    int64_t array_bytes; /* a limit, for any one array */
    double flops;        /* a target */
    int depth;           /* the shards in flight that keep every worker busy */
    bool is_live;        /* short shards go at once */
};

struct ring {
    uint64_t memory;
    int64_t offset;   /* bytes */
    int64_t capacity; /* items */
    int64_t item_bytes;
    int64_t valid;    /* written, with no gap */
    int64_t unneeded; /* by the reader, which may be past `valid` */
};

struct segment {
    int first_stage, end_stage;
    bool folds;           /* a serial fold, whose shards are ranges of its input */
    struct range in, out; /* of each record */
    int64_t shard_items;
    bool tapers; /* its shards are large, so the last ones shrink: nothing overlaps the work on the very last
                  */
    int64_t shard_records; /* above 1, shards are whole records */
    int64_t cut;           /* the position up to which shards have been made */
    int64_t written;       /* the same, in the output ring */
    int64_t counted;       /* the input item of this record up to which non-finite values are counted */
    int64_t state[2];      /* a fold's two sets of sums, the valid one first */
    struct list shards;    /* in flight, in order */
};

struct job {
    const struct plan *plan;
    struct extent extent;
    struct shard_policy policy;
    struct slice slice;
    int64_t *lengths; /* the slice's */
    int segment_count;
    struct segment *segments;
    struct ring *rings; /* one more than segments */
    int64_t scratch_bytes;
    bool finished; /* no more input will come */
};

struct shard {
    struct list link;
    int segment;
    int64_t cut, written; /* the segment's, before this shard */
    double flops;
    struct worker_shard order;
};

struct job_sizes {
    struct range input; /* that the output needs */
    int64_t least_input_ring, least_output_ring, best_input_ring, best_output_ring; /* bytes */
};

/* Cuts the job into segments. After it, even if it fails, call job_release(). */
int job_init(struct job *job, const struct plan *plan, struct extent extent, struct shard_policy policy,
             struct error *error);
void job_release(struct job *job);

/* Refuses a plan whose smallest shard has an array larger than `array_bytes`. */
int job_check_plan(const struct plan *plan, int64_t array_bytes, struct error *error);

struct job_sizes job_measure(struct job *job);

/* Gives the job its outer rings, whose `capacity` is in bytes here, and fits the shards to them. A batch has
 * all of its input in place. Afterwards, give the job scratch_bytes of memory if that is not 0. */
int job_attach(struct job *job, struct ring input, struct ring output, bool is_stream, struct error *error);
void job_attach_scratch(struct job *job, uint64_t memory);

/* Takes a stream's counters, which may be wrong. */
int job_feed(struct job *job, int64_t input_valid, int64_t output_consumed, bool finished,
             struct error *error);

/* Fills in the next shard, if its input is there and its output has room. It must not move until it is
 * given to job_complete(). */
bool job_cut(struct job *job, struct shard *shard);
void job_complete(struct job *job, struct shard *shard);

bool job_is_complete(const struct job *job);

/* Whether all of it is one shard of little data. */
bool job_is_small(const struct job *job);

/* For this folder's own use: works out each segment's ranges from the extent. */
void job_set_ranges(struct job *job);

static inline struct slice job_segment_slice(const struct job *job, int segment)
{
    return slice_part(job->slice, job->segments[segment].first_stage, job->segments[segment].end_stage);
}

static inline int64_t ring_free(const struct ring *ring)
{
    return min64(ring->valid, ring->unneeded);
}

static inline int64_t job_output_valid(const struct job *job)
{
    return job->rings[job->segment_count].valid;
}
