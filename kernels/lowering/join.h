/* Signals that meet index by index, and are broadcast to each other by the names of their axes. */
#pragma once

#include "kernels/lowering/lowering.h"
#include "kernels/stages/formula.h"

_Static_assert(FORMULA_AXES == MOST_AXES, "a formula can broadcast along every axis of an item");

struct joined {
    const char *name;
    int source; /* its index among the join's sources */
    bool is_complex;
    int strides[MOST_AXES]; /* of its cells, along each axis of the result; 0 along one that it lacks */
    const struct signal *signal;
};

/* Start with {0}. */
struct join {
    struct joined members[MOST_SOURCES];
    int count;
    int sources[MOST_SOURCES]; /* stages; two names may stand for one */
    int source_count;
    struct signal result; /* it has the axes of the first member, and then those that the others add */
};

/* Returns the member, or NULL with an error. `named` must outlast the join. */
const struct joined *join_add(struct lowering *lowering, struct join *join, const struct named_signal *named);

/* The index of `stage` among the sources, to which it is added if need be; or -E2BIG. */
int join_source(struct lowering *lowering, struct join *join, int stage);

/* The signal that the operator is given, under the name `x`. */
struct named_signal join_piped(const struct lowering *lowering);

/* Makes `instruction` read a source with these strides along the axes of a formula. */
void join_read_source(struct instruction *instruction, const struct formula *formula, int source,
                      const int *strides);

/* A formula that has the result's axes. */
struct formula join_formula(const struct join *join);
