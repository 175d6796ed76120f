/* Where signals lie in frequency. A span's strongest bin, with those around it that are nearly as strong, is
 * a *core*. What falls away from a core is its skirt. */
#pragma once

#include "client/cli/detect/search.h"

struct core {
    struct span span;
    int top;                        /* its strongest bin */
    float peak;                     /* the level there */
    float sum;                      /* of its excess */
    float centre, equivalent_width; /* bins */
    slot_set on;
    bool has_steady_image;       /* what it mirrors, and what lies between, are on throughout the row */
    const struct core *stronger; /* on whose flank it lies, or NULL */
};

/* Fills in its bins and their measures. Returns false if the span has only noise. */
bool core_find(const struct search *search, struct span within, struct core *core);

/* Returns the slots in which the core would be a side lobe or skirt of something stronger. If there are any,
 * it is cut down to one lobe. */
slot_set core_check_sideband(const struct search *search, struct core *core);

/* The lowest bin before a skirt rises again, on the way from `edge` to `limit`; or -1 if it does not. */
int core_find_valley(const struct search *search, int edge, int limit, int step);
