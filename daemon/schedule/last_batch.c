#include "daemon/schedule/last_batch.h"

#include <stdlib.h>

/* Of a job with one segment and no shards. It leaves nothing to release if it fails. */
static bool copy_job(struct job *to, const struct job *from)
{
    int stages = from->plan->graph.count;
    size_t bytes = (size_t)stages * (sizeof *from->rings + sizeof *from->lengths);
    *to = *from;
    to->rings = malloc(bytes);
    to->segments = malloc(sizeof *to->segments);
    if (!to->rings || !to->segments) {
        job_release(to);
        return false;
    }
    memcpy(to->rings, from->rings, bytes);
    *to->segments = *from->segments;
    to->segments->subgraph.lengths = to->lengths = (int64_t *)(to->rings + stages);
    list_init(&to->segments->shards);
    return true;
}

void last_batch_keep(struct last_batch *last, const struct job *job, const struct extent *extent)
{
    last_batch_release(last);
    if (job->segment_count == 1 && copy_job(&last->job, job))
        last->extent = *extent;
}

void last_batch_release(struct last_batch *last)
{
    job_release(&last->job);
}

static bool same_policy(const struct shard_policy *a, const struct shard_policy *b)
{
    return a->bytes == b->bytes && a->array_bytes == b->array_bytes && a->flops == b->flops &&
           a->depth == b->depth && a->is_live == b->is_live && a->is_paced == b->is_paced &&
           a->batch_bytes == b->batch_bytes && a->sum_bytes == b->sum_bytes;
}

static bool same_extent(const struct graph *graph, const struct extent *a, const struct extent *b)
{
    size_t inputs = (size_t)graph->input_count, outputs = (size_t)graph->output_count;
    return a->records == b->records && memcmp(a->lengths, b->lengths, inputs * sizeof *a->lengths) == 0 &&
           memcmp(a->inputs, b->inputs, inputs * sizeof *a->inputs) == 0 &&
           memcmp(a->outputs, b->outputs, outputs * sizeof *a->outputs) == 0;
}

static bool move_ring(const struct job *job, struct ring *ring, struct region region)
{
    ring->memory = region.memory;
    ring->offset = region.offset;
    return region.is_on_gpu == ring->is_on_gpu && region.bytes >= job_ring_total_bytes(job, ring);
}

bool last_batch_repeat(const struct last_batch *last, struct job *job, const struct extent *extent,
                       struct shard_policy policy, const struct region *inputs, const struct region *outputs)
{
    if (!last->job.rings || !same_policy(&last->job.policy, &policy) ||
        !same_extent(&last->job.plan->graph, &last->extent, extent) || !copy_job(job, &last->job))
        return false;
    bool fits = true;
    for (int i = 0; i < job->plan->graph.input_count; i++)
        fits &= move_ring(job, &job->rings[i], inputs[i]);
    for (int i = 0; i < job->plan->graph.output_count; i++)
        fits &= move_ring(job, job_output_ring(job, i), outputs[i]);
    if (!fits)
        job_release(job);
    return fits;
}
