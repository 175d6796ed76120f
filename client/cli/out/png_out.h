/* What a picture lets others do for it: mark it, and pool the items of each row into their extremes. */
#pragma once

#include "client/cli/out/output.h"

#define MOST_EXTREMES 4

struct outline;

/* Boxes to draw on a waterfall. They must last until it is finished. */
void png_set_outlines(struct output *output, const struct outline *outlines, size_t count);

/* The highest or lowest finite value of a formula, in each cell, over the items of a row. */
struct extreme {
    const char *formula;
    bool is_lowest;
    int curve; /* 1 for the Q of a complex trace, and otherwise 0 */
};

int64_t png_items_per_row(const struct output *output);

/* Lists all that the picture needs to know of a row, and returns how many that is. */
int png_list_extremes(const struct output *output, struct extreme extremes[MOST_EXTREMES]);

/* Says that the first `items`, which fill whole rows, will come as extremes. Only the rest are written. */
void png_skip_items(struct output *output, int64_t items);

/* `values` has one for each cell of an item. Returns where they end. */
const float *png_add_extreme(struct output *output, const struct extreme *extreme, int64_t row,
                             const float *values);
