/* A plan is a chain compiled for some kinds of input, whatever their lengths. */
#pragma once

#include <stdio.h>

#include "kernels/graph/image.h"
#include "kernels/lowering/listing.h"
#include "kernels/lowering/request.h"
#include "syntax/chain.h"

/* An input or an output. */
struct plan_port {
    char name[SIGNAL_NAME_BYTES]; /* "" for a last statement that has none */
    struct signal signal;
    struct format format;
    int pack_items, dropped_items; /* of an input: in each of its packs, and left out of a record */
    char *item;                    /* an output's axes, from item_describe() */
};

/* One operator of the chain, for `explain` and for messages. */
struct plan_operator {
    char text[sizeof((struct clause *)0)->quoted];
    int line;
    char reads[SIGNAL_NAME_BYTES];   /* the name that its statement starts with, if it is the first there */
    char defines[SIGNAL_NAME_BYTES]; /* its statement's, if it is the last */
    int plain_stage;                 /* that gives its result */
    bool is_needed;
    bool is_unformed; /* a pass has summed its result away, so that it never exists */
    double input_rate_hz;
    int64_t table_bytes;
    struct signal signal; /* what it gives */
};

struct plan {
    struct graph graph;
    struct graph plain;                 /* as it was before the passes */
    struct plan_port *inputs, *outputs; /* as many as the graph has */
    struct plan_operator *operators;
    int operator_count;
    struct listing listing;
    char *warnings; /* a line each, or "" */
    size_t warning_bytes;
};

/* Gives the plan, and its image, which the caller frees. The image is NULL if the request's effort let the
 * plan become a draft. Takes up to a few seconds for the longest filters, and may run on any thread. */
int plan_compile(const struct plan_request *request, struct plan **plan, struct plan_image **image,
                 struct error *error);
void plan_destroy(struct plan *plan);

/* The memory that it holds. */
int64_t plan_bytes(const struct plan *plan);

/* Puts the operator that `stage` comes from in front of an error. */
void plan_blame(const struct plan *plan, int stage, struct error *error);

/* Writes a table of the operators. `length` is the first input's in packs, or ENDLESS; the others are taken
 * to last as long. */
void plan_explain(const struct plan *plan, int64_t length, FILE *out);

/* How far past its own time an output reads of its main input, at worst, in items of that; or ENDLESS. */
int64_t plan_look_ahead(const struct plan *plan, int output);
