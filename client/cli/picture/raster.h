/* The lowest and highest value in each cell of a picture, kept in bounded memory however many items come.
 * Keeping extremes, and not means, lets a line one bin wide or a burst one item long stay visible. */
#pragma once

#include <math.h>

#include "base/util.h"

struct raster {
    float *low, *high; /* [row][cell]; NaN where nothing has fallen */
    int64_t cells, most_rows;
    int64_t items_per_row;
    int64_t items; /* so far */
};

/* `items` is how many will come, or -1. Returns false if out of memory. Release it in any case. */
bool raster_init(struct raster *raster, int64_t cells, int64_t most_rows, int64_t items);
void raster_release(struct raster *raster);

/* Counts one more item, and returns the first cell of its row. When the rows run out, they merge in pairs. */
int64_t raster_next_item(struct raster *raster);

static inline int64_t raster_rows(const struct raster *raster)
{
    return divide_up(raster->items, raster->items_per_row);
}

static inline int64_t raster_bytes(const struct raster *raster)
{
    return 2 * raster->cells * raster->most_rows * (int64_t)sizeof(float);
}

/* NaN and infinity are left out. */
static inline void raster_add(struct raster *raster, int64_t cell, float value)
{
    if (!isfinite(value))
        return;
    raster->low[cell] = raster->low[cell] < value ? raster->low[cell] : value;
    raster->high[cell] = raster->high[cell] > value ? raster->high[cell] : value;
}
