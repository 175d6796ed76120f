/* The coordinates of a plan's axes. Those that follow no rule are kept in one list. */
#pragma once

#include "kernels/lowering/signal.h"

/* Start with {0}, and free `values` and `texts`. */
struct listing {
    double *values;
    int64_t count;
    char *texts; /* that axes refer to, end to end */
    int64_t text_bytes;
};

/* Keeps a copy of `text`, at `*offset` in the texts. */
int listing_add_text(struct listing *listing, const char *text, int64_t *offset, struct error *error);

/* Makes room for `length` coordinates, and points the label at them. NULL for want of memory. */
double *listing_add(struct listing *listing, struct axis_label *label, int64_t length, struct error *error);

/* Without the axis's origin. */
double listing_coordinate(const struct listing *listing, const struct axis *axis, int64_t index);
