/* Draws a figure with cairo: curves on one pair of axes, or a panel of colour for each series. */
#pragma once

#include <string.h>

#include "base/error.h"
#include "client/cli/common/db_range.h"
#include "client/cli/picture/ruler.h"

/* The pixels that the data has. Give a figure no more cells than this, and none is lost. */
#define FIGURE_COLUMNS 1400
#define FIGURE_ROWS 900
#define FIGURE_PANEL_GAP 16
#define MOST_SERIES 8

/* Cells along one side. Each stands for `pooled` of the `length` values, the last perhaps for fewer. */
struct side {
    struct ruler ruler;
    int64_t length, pooled;
    int64_t stride; /* in the figure's arrays */
};

/* A box on a map: its two ends along each side, in that ruler's unit. Those that run down count from the top.
 */
struct outline {
    double across[2], down[2];
};

struct figure {
    const char *title, *subtitle; /* UTF-8 */
    bool is_map;
    struct side across, down; /* only a map has the second */
    struct ruler value;       /* its ends are for the figure to choose */
    const float *low, *high;  /* a map shows the second */
    struct db_range db_range;
    const struct outline *outlines;
    size_t outline_count;
    int series_count;
    struct {
        char name[64]; /* "" for none */
        int64_t offset;
    } series[2 * MOST_SERIES];
};

static inline int64_t side_cells(const struct side *side)
{
    return divide_up(side->length, side->pooled);
}

static inline bool figure_is_in_decibels(const struct figure *figure)
{
    return strncmp(figure->value.unit, "dB", 2) == 0;
}

/* Writes it as a PNG. */
int figure_write(const struct figure *figure, int fd, struct error *error);
