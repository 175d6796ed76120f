/* Every fusion, and every other rewriting of a graph. Operators lower plainly, a stage for each thing that
 * they do; these passes then run in the order below. No pass may leave out an array that something else
 * reads.
 */
#pragma once

#include "kernels/graph/program.h"
#include "kernels/graph/walk.h"

/* ---- On the graph, as a plan is compiled. They may affect rounding, so every device gets the same. ---- */

#define EVERY_GRAPH_PASS(ROW)                                                                                \
    /* What no output needs is not computed. */                                                              \
    ROW(pass_drop_unread)                                                                                    \
    /* Each reader of an input unpacks it for itself, and so can do that within its own kernel. */           \
    ROW(pass_unpack_for_each_reader)                                                                         \
    /* Consecutive maps become one. */                                                                       \
    ROW(pass_merge_maps)                                                                                     \
    /* `shift freq=LIST | decimate`: the receivers never exist at the input rate. */                         \
    ROW(pass_shift_within_filters)                                                                           \
    /* `correlate | frame`: large blocks end where frames do. */                                             \
    ROW(pass_align_blocks_to_frames)                                                                         \
    /* `correlate | power | frame | integrate`: each block adds up its own powers. */                        \
    ROW(pass_sum_within_convolutions)                                                                        \
    /* `covariance | integrate`: the products are added as they are formed. */                               \
    ROW(pass_sum_within_covariances)                                                                         \
    /* A long sum gets levels of partial stages, which run in parallel. */                                   \
    ROW(pass_split_sums)

/* Each returns 0, or sets the program's error. */
#define DECLARE_GRAPH_PASS(name) int name(struct program *program);
EVERY_GRAPH_PASS(DECLARE_GRAPH_PASS)

int passes_run(struct program *program);

/* ---- On one device's kernels, as it loads a plan. They never change the bits, since a segment may end
 * between any two stages. ---- */

/* What the kernel of a stage can do for its neighbours. */
enum kernel_trait {
    TAKES_PACKED = 1,  /* it unpacks floats, and integers of 8 or 16 bits */
    TAKES_SHIFT = 2,   /* and shifts them */
    TAKES_FINISH = 4,  /* it writes the power or magnitude of its result */
    TAKES_PARTIAL = 8, /* or adds up such powers */
    TAKES_FRAME = 16,  /* it writes frames that lie end to end */
};

/* The passes that are tried around each kernel. */
#define EVERY_KERNEL_PASS(ROW)                                                                               \
    /* The map before it, if that only unpacks, or unpacks and shifts. */                                    \
    ROW(fuse_unpacking)                                                                                      \
    /* The `power` or `magnitude` after it. */                                                               \
    ROW(fuse_finish)                                                                                         \
    /* The first level of a sum of those powers. */                                                          \
    ROW(fuse_partial_sum)                                                                                    \
    /* `frame`, where it only changes where each output goes; and a `power` or `magnitude` after that. */    \
    ROW(fuse_frame)                                                                                          \
    /* A last map that has nothing to do. */                                                                 \
    ROW(fuse_idle_map)

/* Fills in an enum fusion for each stage. `traits` gives those of the device's kernel for a stage. */
void passes_fuse_kernels(const struct graph *graph, unsigned (*traits)(const struct stage *),
                         uint8_t *fusions);
