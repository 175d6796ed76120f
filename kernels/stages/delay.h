/* Delay: y[m] = x[m - D], with a D for each row of a table. It only copies, so it is exact. */
#pragma once

#include "kernels/graph/stage.h"
#include "kernels/stages/routing.h"

struct delay {
    struct routing routing;
    int64_t items; /* offset of the table, of an int64_t for each row */
};

struct program;
struct coefficients;

/* `items` are whole numbers. */
int delay_append(struct program *program, const struct coefficients *items, struct routing routing);

static inline const struct delay *delay_of(const struct stage *stage)
{
    return (const struct delay *)stage->parameters;
}

static inline const int64_t *delay_table(const struct stage_call *call)
{
    return (const int64_t *)(call->tables + delay_of(call->stage)->items);
}
