/* The signals that a chain can name: its inputs, and the results of its statements. */
#pragma once

#include "kernels/lowering/request.h"
#include "kernels/lowering/signal.h"
#include "syntax/chain.h"

struct named_signal {
    const char *name;
    bool is_defined; /* by now */
    int stage;
    struct signal signal;
};

struct names {
    struct named_signal signals[MOST_PORTS + MOST_STATEMENTS];
    int count;
};

/* Adds a name that will be defined later. NULL, with an error, if it is taken or cannot be a name. */
struct named_signal *names_declare(struct names *names, const char *name, struct error *error);

/* NULL if there is none, or not yet. */
const struct named_signal *names_find(const struct names *names, const char *name);

/* The same, with an error that suggests the nearest. */
const struct named_signal *names_require(const struct names *names, const char *name, struct error *error);

/* Fails if the name is only defined later. */
int names_refuse_early_use(const struct names *names, const char *name, struct error *error);
