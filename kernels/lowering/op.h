/* An operator is what users type. Each is one row of one table, which validation, `gpudsp ops` and the
 * tests' coverage check all read. */
#pragma once

#include <stdio.h>

#include "kernels/lowering/lowering.h"

struct op_param {
    const char *name;
    const char *form;      /* how a value looks: "HZ", "mean|max" */
    const char *otherwise; /* the default as it would be typed, or NULL */
    const char *help;
};

struct op {
    const char *name;
    const char *summary;
    const char *definition; /* in NumPy and SciPy (S) */
    const char *example;
    const struct op_param *params; /* ends with {0}; NULL if there are none */
    /* Appends stages, and updates the signal's axes, unit and centre. */
    int (*lower)(struct lowering *lowering);
};

/* NULL, with an error that suggests the nearest, if there is none. */
const struct op *op_find(const char *name, struct error *error);

/* Writes one operator's manual, or a line on each if `name` is empty. */
int op_describe(const char *name, FILE *out, struct error *error);
