/* An output, as `select` would describe each index of one of its axes. */
#pragma once

#include <stdint.h>

#include "gpudsp.h"

#define MOST_PORT_AXES 8 /* an item's, and those that `peaks` searched */

struct slice {
    const struct slices *all;
    int64_t index;
    struct gpudsp_port port; /* not the library's own, so it cannot be asked for its axes */
    struct gpudsp_axis axes[MOST_PORT_AXES];
};

struct slices {
    const struct gpudsp_port *whole;
    int axis;
    const char *axis_word; /* as it was typed */
    int64_t count;         /* 0 if the output is not split */
    struct slice *list;
    char **paths;
    char *item; /* the axes that are left, which all their ports share; or NULL */
};

/* The axis of the whole that is `axis` of a slice. */
static inline int slices_whole_axis(const struct slices *slices, int axis)
{
    return axis + (axis >= slices->axis);
}
