/* The coordinates of a plan's axes. Those that follow no rule are kept in one list. */
#pragma once

#include "kernels/lowering/signal.h"

/* Start with {0}, and free `values`. */
struct listing {
    double *values;
    int64_t count;
};

/* Makes room for `length` coordinates, and points the label at them. NULL for want of memory. */
double *listing_add(struct listing *listing, struct axis_label *label, int64_t length, struct error *error);

/* Without the axis's origin. */
double listing_coordinate(const struct listing *listing, const struct axis *axis, int64_t index);
