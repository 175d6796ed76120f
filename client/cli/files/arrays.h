/* The @files of a chain. The daemon never opens a client's path, so they are read here and sent along. */
#pragma once

#include "base/error.h"
#include "gpudsp.h"

#define MOST_ARRAYS 64

/* Start with {0}, and release it in any case. */
struct arrays {
    struct gpudsp_array list[MOST_ARRAYS];
    size_t count;
    char *names; /* that the list points into */
};

int arrays_load(struct arrays *arrays, const char *chain, struct error *error);
void arrays_release(struct arrays *arrays);
