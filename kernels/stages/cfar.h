/* CFAR: each cell over the mean of its training cells, which are a box around it less a guard box.
 *
 * Along each row, `side` sums the training columns, and `full` adds the guard columns to that. The training
 * sum is then `full` of the training rows plus `side` of the guard rows. Nothing is ever subtracted, so a
 * strong target leaves no rounding error in the sums that it is not part of.
 *
 * The planes of a call are stacked, each with `reach` rows of padding above and below, and the stack is cut
 * into tiles. A cell's terms are added in the same order wherever it lies in its tile. */
#pragma once

#include "kernels/graph/stage.h"
#include "kernels/stages/lattice.h"

#define CFAR_MOST_REACH 1024
#define CFAR_RUN 32 /* a longer sum is made of runs of this many terms, which keeps its rounding small */

/* Cells on each side. An axis that the box does not extend along has neither kind. */
struct cfar_axis {
    struct line line;
    int train, guard;
};

struct cfar {
    struct cfar_axis rows, columns; /* the columns have the smaller stride */
    struct lattice planes;
};

struct program;

int cfar_append(struct program *program, struct cfar cfar);

static inline const struct cfar *cfar_of(const struct stage *stage)
{
    return (const struct cfar *)stage->parameters;
}

PORTABLE int cfar_reach(struct cfar_axis axis)
{
    return axis.train + axis.guard;
}

/* How far the two boxes extend along one axis, in cells that exist. */
struct cfar_extent {
    int16_t box, guard;
};

PORTABLE struct cfar_extent cfar_extent_at(struct cfar_axis axis, int index)
{
    struct cfar_extent extent = {(int16_t)line_count_near(axis.line, index, cfar_reach(axis)),
                                 (int16_t)line_count_near(axis.line, index, axis.guard)};
    return extent;
}

PORTABLE float cfar_training_cells(struct cfar_extent row, struct cfar_extent column)
{
    return (float)(row.box * column.box - row.guard * column.guard);
}

/* The rows of a call's stack. */
static inline int64_t cfar_stack_height(const struct stage_call *call)
{
    const struct cfar *cfar = cfar_of(call->stage);
    return call->records * range_count(call->out_range) * cfar->planes.count *
           (cfar->rows.line.length + 2 * cfar_reach(cfar->rows));
}

struct cfar_row {
    int64_t cell;              /* the first one; or -1, for a row of zeros */
    struct cfar_extent extent; /* 0 for padding, which has no output */
};

PORTABLE struct cfar_row cfar_row_at(const struct cfar *cfar, int64_t item_cells, int64_t stack_row)
{
    struct line line = cfar->rows.line;
    int reach = cfar_reach(cfar->rows), padded = line.length + 2 * reach;
    int64_t plane = stack_row / padded;
    int index = (int)(stack_row - plane * padded) - reach, source = line_wrap(line, index);
    struct cfar_row row = {-1, {0, 0}};
    if (line_holds(line, source))
        row.cell = lattice_cell_of_items(cfar->planes, item_cells, plane) + source * line.stride;
    if (line_holds(line, index))
        row.extent = cfar_extent_at(cfar->rows, index);
    return row;
}
