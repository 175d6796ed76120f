/* A plan is a chain compiled for one kind of input, whatever its length. */
#pragma once

#include <stdio.h>

#include "kernels/graph/slice.h"
#include "kernels/lowering/parse.h"
#include "kernels/lowering/request.h"
#include "kernels/lowering/signal.h"

/* What a device runs. One block of memory with no pointers: the stages, and then their tables. */
struct plan_image {
    int64_t bytes;
    int64_t tables_offset;
    int stage_count;
    struct stage stages[];
};

/* One operator of the chain, for `explain` and for messages. */
struct plan_step {
    char text[sizeof((struct clause *)0)->quoted];
    int end_stage;  /* its work is done once this many stages have run */
    bool is_merged; /* into a stage of a later operator, so what it gives never exists */
    bool is_complex;
    int64_t cells;
    int64_t table_bytes;
    struct signal signal; /* what it gives */
};

struct plan {
    struct signal input;
    struct plan_step *steps;
    int step_count;
    struct stage *stages;
    int stage_count;
    double *listed; /* the coordinates of axes that list theirs */
    int64_t listed_count;
};

/* Gives the plan, and its image, which the caller frees. Takes up to a few seconds for the longest filters,
 * and may run on any thread. */
int plan_compile(const struct plan_request *request, struct plan **plan, struct plan_image **image,
                 struct error *error);
void plan_destroy(struct plan *plan);

/* The operator that `stage` comes from. */
const struct plan_step *plan_step_of(const struct plan *plan, int stage);

/* Writes a table of the operators. `length` is the input's, or ENDLESS. */
void plan_explain(const struct plan *plan, int64_t length, FILE *out);

static inline const struct signal *plan_output(const struct plan *plan)
{
    return &plan->steps[plan->step_count - 1].signal;
}

static inline struct item plan_input_item(const struct plan *plan)
{
    return plan->stages[0].in;
}

static inline struct item plan_output_item(const struct plan *plan)
{
    return plan->stages[plan->stage_count - 1].out;
}

static inline const char *plan_image_tables(const struct plan_image *image)
{
    return (const char *)image + image->tables_offset;
}
