/* The table of all operators. */
#pragma once

#include <stdio.h>

#include "base/suggest.h"
#include "kernels/lowering/op.h"

/* NULL if there is none. */
const struct op *op_named(const char *name);

/* The same, with an error that suggests the nearest operator or word that `suggestion` has been offered. */
const struct op *op_find(struct suggestion *suggestion, struct error *error);

/* Writes one operator's manual, or a line on each if `name` is empty. */
int op_describe(const char *name, FILE *out, struct error *error);
