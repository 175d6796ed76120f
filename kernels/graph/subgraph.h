/* The stages that make some outputs from some others that are given: the geometry of a shard.
 *
 * The arrays that these functions take have an entry for each stage of the plan. Only those of the subgraph's
 * members are read or written. */
#pragma once

#include "kernels/graph/graph.h"

struct subgraph {
    const struct stage *stages;
    const int64_t *lengths;       /* of each stage's output for a whole record, or ENDLESS */
    uint8_t members[MOST_STAGES]; /* first the given stages, and then the others in the plan's order */
    int given_count, count;
    uint8_t outputs[MOST_STAGES];
    int output_count;
};

/* Starts a subgraph with no outputs. Add those, and then find its members. */
void subgraph_init(struct subgraph *subgraph, const struct stage *stages, const int64_t *lengths);
void subgraph_add_output(struct subgraph *subgraph, int stage);

/* Goes back from the outputs as far as the stages that are given. */
void subgraph_find_members(struct subgraph *subgraph, const bool *is_given);

/* All that one stage needs from the plan's inputs. */
void subgraph_of_stage(struct subgraph *subgraph, const struct graph *graph, const int64_t *lengths,
                       int stage);

/* To learn what some ranges of output need: clear `ranges`, set those, and spread them. A stage with several
 * readers gets the hull of what they need. */
void subgraph_clear(const struct subgraph *subgraph, struct range *ranges);
void subgraph_spread(const struct subgraph *subgraph, struct range *ranges);

/* All of that, for one output. */
void subgraph_needs(const struct subgraph *subgraph, int output, struct range wanted, struct range *ranges);

/* The first item of each stage that `output` needs from `item` on; ENDLESS if it needs no more of it. */
void subgraph_first_needed(const struct subgraph *subgraph, int output, int64_t item, int64_t *firsts);

/* From how many items there are of each given stage, fills in how many of the others are settled. */
void subgraph_settle(const struct subgraph *subgraph, int64_t *counts);

/* The same, for the moment at which the given stages have just what `output` needs up to item `end`. */
void subgraph_settle_beside(const struct subgraph *subgraph, int output, int64_t end, int64_t *counts);

/* Item m of an output reads no more of a stage than the items from m*scale + first to m*scale + last. The
 * scale is 0 if it reads none, and the ends are infinite if it reads the whole record. */
struct window {
    double scale, first, last;
};

void subgraph_windows(const struct subgraph *subgraph, int output, struct window *windows);

/* How far past its own time `output` reads of `stage`, at worst, in items of that; or ENDLESS. */
int64_t subgraph_look_ahead(const struct subgraph *subgraph, int output, int stage);
