#include "client/cli/picture/raster.h"

#include <stdlib.h>

static void clear_from(struct raster *raster, int64_t row)
{
    for (int64_t i = row * raster->cells; i < raster->most_rows * raster->cells; i++)
        raster->low[i] = raster->high[i] = NAN;
}

bool raster_init(struct raster *raster, int64_t cells, int64_t most_rows, int64_t items)
{
    size_t bytes = (size_t)(cells * most_rows) * sizeof(float);
    *raster = (struct raster){malloc(bytes), malloc(bytes), cells, most_rows,
                              items > 0 ? divide_up(items, most_rows) : 1};
    if (raster->low && raster->high)
        clear_from(raster, 0);
    return raster->low && raster->high;
}

void raster_release(struct raster *raster)
{
    free(raster->low);
    free(raster->high);
}

static void merge_rows(struct raster *raster)
{
    int64_t cells = raster->cells;
    for (int64_t row = 0; row < raster->most_rows; row += 2) {
        int64_t next = row + 1 < raster->most_rows ? cells : 0;
        for (int64_t from = row * cells, to = row / 2 * cells; from < (row + 1) * cells; from++, to++) {
            raster->low[to] = fminf(raster->low[from], raster->low[from + next]);
            raster->high[to] = fmaxf(raster->high[from], raster->high[from + next]);
        }
    }
    raster->items_per_row *= 2;
    clear_from(raster, divide_up(raster->most_rows, 2));
}

int64_t raster_next_item(struct raster *raster)
{
    if (raster->items == raster->most_rows * raster->items_per_row)
        merge_rows(raster);
    return raster->items++ / raster->items_per_row * raster->cells;
}
