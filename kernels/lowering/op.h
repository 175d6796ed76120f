/* An operator is what users type. Each is one row of one table, which validation, `gpudsp ops` and the
 * tests' coverage check all read. */
#pragma once

#include "kernels/lowering/lowering.h"

struct op_param {
    const char *name;
    const char *form;      /* how a value looks: "HZ", "mean|max" */
    const char *otherwise; /* the default as it would be typed, or NULL */
    const char *help;
};

/* For every operator that makes an axis. It tells which with `made_axis`, and the rest is done for it. */
#define NAME_PARAM(usual)                                                                                    \
    {                                                                                                        \
        "name", "WORD", usual, "what the new axis is called"                                                 \
    }

struct op {
    const char *name;
    const char *summary;
    const char *definition; /* in NumPy and SciPy (S) */
    const char *example;
    const struct op_param *params; /* ends with {0}; NULL if there are none */
    /* Appends stages, and updates the signal's axes, unit and centre. */
    int (*lower)(struct lowering *lowering);
};

/* Lowers it with the clause's arguments, and brings the signal up to date. */
int op_apply(const struct op *op, const struct clause *clause, struct lowering *lowering);

/* NULL if it has none. */
const struct op_param *op_find_param(const struct op *op, const char *key);

/* Refuses arguments that the operator does not have, has twice, or that lack a value. */
int args_check(const struct op *op, const struct clause *clause, struct error *error);
