/* The cells of an item that some of its axes run through while the others stay at 0, in the item's order. */
#pragma once

#include "base/util.h"

/* Neighbouring axes act as one, and any choice among four axes makes at most two such groups. So there are
 * `count` cells in runs of `run`, with `step` from one cell to the next and `jump` between runs. */
struct lattice {
    int count, run;
    int step, jump;
};

PORTABLE int lattice_cell(struct lattice lattice, int index)
{
    int runs = (int)((unsigned)index / (unsigned)lattice.run);
    return runs * lattice.jump + (index - runs * lattice.run) * lattice.step;
}

/* The same, where `index` counts on through consecutive items of `cells` each. */
PORTABLE int64_t lattice_cell_of_items(struct lattice lattice, int64_t cells, int64_t index)
{
    int64_t item = index / lattice.count;
    return item * cells + lattice_cell(lattice, (int)(index - item * lattice.count));
}

/* An axis along which a cell has neighbours. If it wraps, the last index is next to the first. */
struct line {
    int length, stride;
    bool wraps;
};

/* How many indices from index - radius to index + radius exist, counting each turn of a line that wraps. */
PORTABLE int line_count_near(struct line line, int index, int radius)
{
    int before = line.wraps || radius < index ? radius : index;
    int after = line.wraps || radius < line.length - index ? radius : line.length - 1 - index;
    return before + 1 + after;
}

PORTABLE bool line_holds(struct line line, int index)
{
    return (unsigned)index < (unsigned)line.length;
}

/* Brings an index into a line that wraps. On any other line, it may stay outside. */
PORTABLE int line_wrap(struct line line, int index)
{
    if (!line.wraps || line_holds(line, index))
        return index;
    int rest = index % line.length;
    return rest < 0 ? rest + line.length : rest;
}

PORTABLE int line_next(struct line line, int index)
{
    return line.wraps && index + 1 == line.length ? 0 : index + 1;
}
