/* Which bins of a transform an axis holds, and in what order. */
#pragma once

#include "base/util.h"

/* Index j of the axis is bin (j + rotation) mod size. With count < size the rest mirror these. */
struct bins {
    int size, count, rotation;
};

/* NumPy's order, or ascending frequency; a real signal keeps its non-negative half either way. */
static inline struct bins bins_make(int64_t size, bool complex_signal, bool ascending)
{
    struct bins bins = {(int)size, (int)(complex_signal ? size : size / 2 + 1),
                        (int)(complex_signal && ascending ? (size + 1) / 2 % size : 0)};
    return bins;
}

PORTABLE int bins_bin_at(struct bins bins, int index)
{
    int bin = index + bins.rotation;
    return bin >= bins.size ? bin - bins.size : bin;
}

/* An index of `count` or more is one that the axis leaves out. */
PORTABLE int bins_index_of(struct bins bins, int bin)
{
    int index = bin - bins.rotation;
    return index < 0 ? index + bins.size : index;
}

/* The bins that are their own mirror image: 0 Hz, and half the rate. */
PORTABLE bool bins_is_edge(struct bins bins, int bin)
{
    return bin == 0 || 2 * bin == bins.size;
}
