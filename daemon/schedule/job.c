#include "daemon/schedule/job.h"

#include <inttypes.h>
#include <stdlib.h>

#include "daemon/schedule/flow.h"
#include "daemon/schedule/ring_sizes.h"
#include "daemon/schedule/segments.h"
#include "daemon/schedule/shard_sizes.h"

#define QUICK_LEEWAY 16 /* times the targets for a live shard */
#define SCRATCH_ALIGNMENT 4096

/* ---- Making one ---- */

struct extent extent_whole(int64_t length, int64_t records)
{
    struct extent extent = {.records = records};
    for (int i = 0; i < MOST_PORTS; i++) {
        extent.lengths[i] = length;
        extent.inputs[i] = extent.outputs[i] = (struct range){0, ENDLESS};
    }
    return extent;
}

static bool knows_lengths(const struct job *job)
{
    for (int i = 0; i < job->plan->graph.input_count; i++)
        if (job->lengths[i] == ENDLESS)
            return false;
    return true;
}

static int check_lengths(const struct job *job, struct error *error)
{
    if (!knows_lengths(job))
        return job->records == 1 ? 0 : error_set(error, -EINVAL, "several records need a known length");
    for (int k = 0; k < job->plan->graph.count; k++)
        if (multiply_saturating(max64(job->lengths[k], 1), job->records) >= ENDLESS)
            return error_set(error, -E2BIG, "the job is past the limit of 2^62 items");
    return 0;
}

/* With no known length, nothing else keeps the indices before a late start from overflowing. */
static int check_starts(const struct job *job, const struct extent *extent, struct error *error)
{
    const struct graph *graph = &job->plan->graph;
    for (int i = 0; i < graph->output_count; i++) {
        int output = graph->outputs[i];
        double seconds = (double)extent->outputs[i].first / graph->stages[output].pace;
        for (int k = 0; seconds > 0 && job->lengths[output] > 1 && !knows_lengths(job) && k < output; k++)
            if (seconds * graph->stages[k].pace >= (double)ENDLESS / 2)
                return error_set(error, -E2BIG,
                                 "the output would start past the limit of 2^61 items of input");
    }
    return 0;
}

/* From the outputs back to the inputs. */
static void find_ranges(struct job *job, const struct extent *extent)
{
    const struct graph *graph = &job->plan->graph;
    for (int i = 0; i < graph->output_count; i++)
        job_output_ring(job, i)->range = range_clip(extent->outputs[i], job->lengths[graph->outputs[i]]);
    for (struct segment *segment = job->segments + job->segment_count; segment-- > job->segments;) {
        const struct subgraph *subgraph = &segment->subgraph;
        struct range ranges[MOST_STAGES];
        subgraph_clear(subgraph, ranges);
        for (int i = 0; i < subgraph->output_count; i++)
            ranges[subgraph->outputs[i]] = job->rings[subgraph->outputs[i]].range;
        subgraph_spread(subgraph, ranges);
        segment->rows = ranges[subgraph->members[0]];
        for (int i = 0; i < subgraph->given_count; i++) {
            struct ring *ring = &job->rings[subgraph->members[i]];
            ring->range = range_hull(ring->range, ranges[subgraph->members[i]]);
        }
    }
    for (int i = 0; i < graph->input_count; i++) {
        job->needed[i] = job->rings[i].range;
        job->rings[i].range = range_clip(extent->inputs[i], job->lengths[i]);
    }
}

int job_init(struct job *job, const struct plan *plan, const struct extent *extent,
             struct shard_policy policy, struct error *error)
{
    const struct graph *graph = &plan->graph;
    *job = (struct job){.plan = plan, .policy = policy, .records = extent->records};
    if (!(job->rings = calloc((size_t)graph->count, sizeof *job->rings + sizeof *job->lengths)))
        return error_set(error, -ENOMEM, "the daemon is out of memory");
    job->lengths = (int64_t *)(job->rings + graph->count);
    for (int k = 0; k < graph->count; k++)
        job->rings[k].item_bytes = item_bytes(graph->stages[k].out);
    for (int i = 0; i < graph->input_count; i++) {
        job->rings[i].kind = RING_INPUT;
        job->lengths[i] = extent->lengths[i];
    }
    for (int i = 0; i < graph->output_count; i++)
        job_output_ring(job, i)->kind = RING_OUTPUT;
    graph_lengths(graph, job->lengths);
    if (check_lengths(job, error) < 0 || check_starts(job, extent, error) < 0 ||
        segments_make(job, error) < 0)
        return error->code;
    find_ranges(job, extent);
    return 0;
}

void job_release(struct job *job)
{
    free(job->segments);
    free(job->rings);
    job->segments = NULL;
    job->rings = NULL;
}

int job_check_plan(const struct plan *plan, int64_t array_bytes, struct error *error)
{
    struct job job;
    struct extent endless = extent_whole(ENDLESS, 1);
    int status =
        job_init(&job, plan, &endless, (struct shard_policy){.bytes = 1, .array_bytes = array_bytes}, error);
    job_release(&job);
    return status;
}

/* ---- Measuring it ---- */

/* Raises `shard_bytes` to what a full shard takes of each ring, if those of one kind hold all that passes
 * through them and the others may be of any size. */
static void find_shard_bytes(struct job *job, enum ring_kind kind, int64_t *shard_bytes)
{
    int64_t bytes[MOST_STAGES];
    for (int k = 0; k < job->plan->graph.count; k++)
        bytes[k] = job->rings[k].kind == kind ? job_ring_total_bytes(job, &job->rings[k]) : INT64_MAX;
    for (int i = 0; i < job->segment_count; i++)
        shard_sizes_fit(job, &job->segments[i], bytes, shard_bytes);
}

/* After a reduction, a later segment never has more to do than the shards of the inputs give it. */
static int64_t most_bytes_given(const struct job *job, const int64_t *input_shard_bytes, int output)
{
    const struct graph *graph = &job->plan->graph;
    struct subgraph whole;
    double seconds = 0;
    for (int i = 0; i < graph->input_count; i++) {
        int64_t items = input_shard_bytes[i] / job->rings[i].item_bytes;
        seconds = fmax(seconds, (double)items / graph->stages[i].pace);
    }
    subgraph_of_stage(&whole, graph, job->lengths, output);
    double items = ceil(seconds * graph->stages[output].pace) + (double)cost_block(&whole, output);
    return (int64_t)fmin(items * (double)job->rings[output].item_bytes, (double)ENDLESS);
}

void job_measure(struct job *job, struct port_sizes *inputs, struct port_sizes *outputs)
{
    const struct graph *graph = &job->plan->graph;
    struct ring_size sizes[MOST_STAGES];
    int64_t in_bytes[MOST_STAGES] = {0}, out_bytes[MOST_STAGES] = {0};
    ring_sizes_find(job, sizes);
    find_shard_bytes(job, RING_INPUT, in_bytes);
    find_shard_bytes(job, RING_OUTPUT, out_bytes);
    for (int i = 0; i < graph->input_count; i++) {
        /* What the shards skip, or never read at all, still has to be taken in. */
        int64_t bytes = max64(in_bytes[i], min64(job->policy.bytes, MIB));
        inputs[i] = (struct port_sizes){job->lengths[i], job->needed[i], sizes[i].least,
                                        ring_sizes_best(job, &job->rings[i], sizes[i], bytes)};
    }
    for (int i = 0; i < graph->output_count; i++) {
        int k = graph->outputs[i];
        int64_t bytes = out_bytes[k];
        if (job->segment_count > 1)
            bytes = min64(bytes, most_bytes_given(job, in_bytes, k));
        outputs[i] =
            (struct port_sizes){knows_lengths(job) ? job->lengths[k] : ENDLESS, job->rings[k].range,
                                sizes[k].least, ring_sizes_best(job, &job->rings[k], sizes[k], bytes)};
    }
}

/* ---- Giving it memory ---- */

static void blame_port(const struct plan_port *port, int count, struct error *error)
{
    if (count > 1 && *port->name)
        error_prefix(error, "'%s': ", port->name);
}

static int attach_ring(struct job *job, struct ring *ring, struct region region, int64_t least_bytes,
                       bool is_stream, struct error *error)
{
    int64_t needed = is_stream ? least_bytes : job_ring_total_bytes(job, ring);
    if (region.bytes < needed)
        return error_set(error, -ERANGE, "the %s %s has %" PRId64 " bytes, but the job needs %" PRId64,
                         ring->kind == RING_INPUT ? "input" : "output", is_stream ? "ring" : "region",
                         region.bytes, needed);
    ring->memory = region.memory;
    ring->offset = region.offset;
    ring->is_on_gpu = region.is_on_gpu;
    ring->capacity = max64(1, (is_stream ? region.bytes : needed) / ring->item_bytes);
    ring->spare = is_stream ? (region.bytes - least_bytes) / ring->item_bytes : 0;
    return 0;
}

static int check_supplied(const struct job *job, int input, struct error *error)
{
    struct range given = job->rings[input].range, needed = job->needed[input];
    if (range_count(needed) == 0 || (needed.first >= given.first && needed.end <= given.end))
        return 0;
    return error_set(error, -ERANGE,
                     "the output needs the input from item %" PRId64 " to %" PRId64
                     ", but the job has %" PRId64 " to %" PRId64,
                     needed.first, needed.end, given.first, given.end);
}

static int64_t take_scratch(struct job *job, int64_t bytes)
{
    int64_t offset = job->scratch_bytes;
    job->scratch_bytes += round_up(bytes, SCRATCH_ALIGNMENT);
    return offset;
}

/* `bytes` has the size of every ring that has one yet. A scratch ring gets its own from its writer's shards,
 * which are then fitted to it. */
static void lay_out_segment(struct job *job, struct segment *segment, const struct ring_size *sizes,
                            int64_t *bytes)
{
    const struct subgraph *subgraph = &segment->subgraph;
    int64_t shard_bytes[MOST_STAGES];
    bool has_scratch = false;
    cost_clear_counts(subgraph, shard_bytes);
    shard_sizes_fit(job, segment, bytes, shard_bytes);
    for (int i = 0; i < subgraph->output_count; i++) {
        int k = subgraph->outputs[i];
        struct ring *ring = &job->rings[k];
        if (ring->kind != RING_SCRATCH)
            continue;
        bytes[k] = ring_sizes_scratch(job, ring, sizes[k], shard_bytes[k]);
        ring->capacity = bytes[k] / ring->item_bytes;
        ring->offset = take_scratch(job, bytes[k]);
        has_scratch = true;
    }
    if (has_scratch)
        shard_sizes_fit(job, segment, bytes, shard_bytes);
    for (int i = 0; segment->is_serial && i < 2; i++)
        segment->state[i] = take_scratch(job, 2 * job->rings[subgraph->members[0]].item_bytes);
}

int job_attach(struct job *job, const struct region *inputs, const struct region *outputs, bool is_stream,
               struct error *error)
{
    const struct graph *graph = &job->plan->graph;
    struct ring_size sizes[MOST_STAGES];
    int64_t bytes[MOST_STAGES];
    if (!is_stream && !knows_lengths(job))
        return error_set(error, -EINVAL, "a batch needs a known length");
    ring_sizes_find(job, sizes);
    for (int i = 0; i < graph->input_count; i++) {
        if (check_supplied(job, i, error) < 0 ||
            attach_ring(job, &job->rings[i], inputs[i], sizes[i].least, is_stream, error) < 0) {
            blame_port(&job->plan->inputs[i], graph->input_count, error);
            return error->code;
        }
    }
    for (int i = 0; i < graph->output_count; i++) {
        if (attach_ring(job, job_output_ring(job, i), outputs[i], sizes[graph->outputs[i]].least, is_stream,
                        error) < 0) {
            blame_port(&job->plan->outputs[i], graph->output_count, error);
            return error->code;
        }
    }
    /* A batch's rings hold everything, so its shards may be those of larger ones. */
    int64_t least_bytes = is_stream ? 0 : job->policy.batch_bytes * job->policy.depth;
    for (int k = 0; k < graph->count; k++)
        bytes[k] = job->rings[k].capacity ? max64(ring_bytes(&job->rings[k]), least_bytes) : INT64_MAX;
    for (int i = 0; i < job->segment_count; i++)
        lay_out_segment(job, &job->segments[i], sizes, bytes);
    for (int i = 0; i < graph->input_count; i++)
        if (job_feed_input(job, i, is_stream ? 0 : job_ring_end(job, &job->rings[i]), !is_stream, error) < 0)
            return error->code;
    return 0;
}

void job_attach_scratch(struct job *job, uint64_t memory)
{
    for (struct ring *ring = job->rings; ring < job->rings + job->plan->graph.count; ring++)
        if (ring->kind == RING_SCRATCH)
            ring->memory = memory;
}

static struct region region_of(const struct ring *ring)
{
    return (struct region){ring->memory, ring->offset, ring_bytes(ring), ring->is_on_gpu};
}

int job_init_like(struct job *job, const struct job *model, const struct plan *plan,
                  const struct range *outputs, struct error *error)
{
    const struct graph *graph = &plan->graph;
    struct extent extent = {.records = 1};
    struct region input_regions[MOST_PORTS], output_regions[MOST_PORTS];
    for (int i = 0; i < graph->input_count; i++) {
        extent.lengths[i] = model->lengths[i];
        extent.inputs[i] = model->rings[i].range;
        /* With its length known, the job might be cut into other segments than its rings were measured for.
         */
        if (model->rings[i].was_endless)
            extent.lengths[i] = extent.inputs[i].end = ENDLESS;
        input_regions[i] = region_of(&model->rings[i]);
    }
    for (int i = 0; i < graph->output_count; i++) {
        extent.outputs[i] = outputs[i];
        output_regions[i] = region_of(job_output_ring(model, i));
    }
    if (job_init(job, plan, &extent, model->policy, error) < 0 ||
        job_attach(job, input_regions, output_regions, true, error) < 0)
        return error->code;
    for (int i = 0; i < graph->input_count; i++) {
        job->rings[i].counted = model->rings[i].counted;
        job_move_input(job, i, model->rings[i].valid, model->rings[i].is_finished);
    }
    return 0;
}

bool job_is_small(const struct job *job)
{
    const struct subgraph *subgraph = &job->segments->subgraph;
    int64_t counts[MOST_STAGES];
    if (job->segment_count > 1 || job->segments->shard_records < job->records)
        return false;
    cost_clear_counts(subgraph, counts);
    for (int i = 0; i < subgraph->output_count; i++) {
        const struct ring *ring = &job->rings[subgraph->outputs[i]];
        if (ring->shard_items < range_count(ring->range))
            return false;
        cost_raise_counts(subgraph, subgraph->outputs[i], range_count(ring->range), counts);
    }
    for (int i = 0; i < subgraph->given_count; i++)
        counts[subgraph->members[i]] = range_count(job->rings[subgraph->members[i]].range);
    struct shard_cost cost = cost_of_counts(subgraph, counts);
    return multiply_saturating(max64(cost.in_bytes, cost.out_bytes), job->records) <= SMALL_JOB_BYTES &&
           cost.flops * (double)job->records <= job->policy.flops;
}

/* By the least shard of each segment that wastes no work. */
bool job_can_be_quick(const struct job *job)
{
    for (const struct segment *segment = job->segments; segment < job->segments + job->segment_count;
         segment++) {
        const struct subgraph *subgraph = &segment->subgraph;
        for (int i = 0; i < subgraph->output_count; i++) {
            int output = subgraph->outputs[i];
            struct shard_cost cost = {.array_bytes = job->rings[subgraph->members[0]].item_bytes};
            if (!segment->is_serial)
                cost = cost_of_items(subgraph, output,
                                     min64(cost_block(subgraph, output), job->rings[output].shard_items));
            if (cost.flops > QUICK_LEEWAY * job->policy.flops ||
                cost.array_bytes > QUICK_LEEWAY * LIVE_SHARD_BYTES)
                return false;
        }
    }
    return true;
}
