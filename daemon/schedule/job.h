/* A job's geometry, from its request to its start. Pure logic, with no I/O. */
#pragma once

#include "daemon/schedule/layout.h"

/* What the job is asked to do with each record. A length or an end may be ENDLESS. */
struct extent {
    int64_t records;
    int64_t lengths[MOST_PORTS];
    struct range inputs[MOST_PORTS]; /* that the client supplies */
    struct range outputs[MOST_PORTS];
};

/* All of every port, with one length for each input. */
struct extent extent_whole(int64_t length, int64_t records);

/* Cuts the job into segments. After it, even if it fails, call job_release(). */
int job_init(struct job *job, const struct plan *plan, const struct extent *extent,
             struct shard_policy policy, struct error *error);
void job_release(struct job *job);

/* Refuses a plan whose smallest shard needs arrays larger than `array_bytes`. */
int job_check_plan(const struct plan *plan, int64_t array_bytes, struct error *error);

struct port_sizes {
    int64_t length;                /* of the whole record */
    struct range range;            /* that an input has to supply, or that an output gives */
    int64_t least_ring, best_ring; /* bytes */
};

void job_measure(struct job *job, struct port_sizes *inputs, struct port_sizes *outputs);

/* Part of a client's buffer. */
struct region {
    uint64_t memory;
    int64_t offset, bytes;
    bool is_on_gpu;
};

/* Gives the job's ports their rings, and fits the shards to them. A batch has all of its input in place.
 * Afterwards, give the job scratch_bytes of memory if that is not 0. */
int job_attach(struct job *job, const struct region *inputs, const struct region *outputs, bool is_stream,
               struct error *error);
void job_attach_scratch(struct job *job, uint64_t memory);

/* In place of job_init() and job_attach(): the job that gives `outputs` of a running stream, through the
 * rings of `model`, and with the input that those have. */
int job_init_like(struct job *job, const struct job *model, const struct plan *plan,
                  const struct range *outputs, struct error *error);

/* Whether all of it is one shard of little data. */
bool job_is_small(const struct job *job);

/* Whether a live job's shards are short enough to share a lane with those of other live jobs. */
bool job_can_be_quick(const struct job *job);
