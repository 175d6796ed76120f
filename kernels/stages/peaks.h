/* The strongest local maxima of each search, which is one index of an item's other axes, as two kinds of
 * stage. *Maxima* cuts a search into tiles, and lists the best peaks of each as keys. *Merge* does the same
 * with tiles of keys, until one list is left, which it writes as a table.
 *
 * No two keys of a search are equal, so the result is the same in whatever order they are met. */
#pragma once

#include <math.h>
#include <string.h>

#include "kernels/graph/stage.h"
#include "kernels/stages/lattice.h"

#define PEAKS_AXES 4
#define PEAKS_TILE 4096
#define PEAKS_MOST (PEAKS_TILE / 4) /* so that each merge leaves far fewer keys than it took */

struct peaks {
    struct lattice searches, cells; /* where each search starts, and its cells from there */
    struct line axes[PEAKS_AXES];   /* the last `rank` are the table's columns; those before have length 1 */
    int rank, count, radius;
    float threshold;
    /* Filled by peaks_append: a search has `entries` cells or keys, in `tiles` of `tile` that each keep
     * `kept`. */
    int entries, tiles, tile, kept;
};

struct program;

int peaks_append(struct program *program, struct peaks peaks);

static inline const struct peaks *peaks_of(const struct stage *stage)
{
    return (const struct peaks *)stage->parameters;
}

static inline int64_t peaks_searches(const struct stage_call *call)
{
    return call->records * range_count(call->out_range) * peaks_of(call->stage)->searches.count;
}

PORTABLE int peaks_tile_end(const struct peaks *peaks, int tile)
{
    return tile + 1 == peaks->tiles ? peaks->entries : (tile + 1) * peaks->tile;
}

/* A larger key is a stronger peak or, of equal ones, the earlier. 0 is none. A key takes a complex cell's
 * room. */
PORTABLE uint64_t peaks_key(float value, int cell)
{
    uint32_t bits;
    value += 0.0F; /* -0 ties with 0 */
    memcpy(&bits, &value, sizeof bits);
    return (uint64_t)(bits >> 31 ? ~bits : bits | 1U << 31) << 32 | ~(uint32_t)cell;
}

PORTABLE float peaks_key_value(uint64_t key)
{
    uint32_t ordered = (uint32_t)(key >> 32), bits = ordered >> 31 ? ordered ^ 1U << 31 : ~ordered;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

PORTABLE int peaks_key_cell(uint64_t key)
{
    return (int)~(uint32_t)key;
}

PORTABLE int peaks_index(struct line axis, int cell)
{
    return axis.length == 1 ? 0 : (int)((unsigned)cell / (unsigned)axis.stride % (unsigned)axis.length);
}

/* One number of the table: the value, or an index. */
PORTABLE float peaks_field(const struct peaks *peaks, uint64_t key, int field)
{
    if (!key)
        return NAN;
    if (field == 0)
        return peaks_key_value(key);
    return (float)peaks_index(peaks->axes[PEAKS_AXES - 1 - peaks->rank + field], peaks_key_cell(key));
}

/* The indices of an axis that a box covers, each once. */
struct peaks_span {
    int first, end; /* the end is past the axis if the box wraps */
};

PORTABLE struct peaks_span peaks_span_around(struct line axis, int cell, int radius)
{
    struct peaks_span span = {0, axis.length};
    if (axis.length > (axis.wraps ? 2 * radius + 1 : 1)) {
        int index = peaks_index(axis, cell);
        span.first = index >= radius ? index - radius : axis.wraps ? index - radius + axis.length : 0;
        span.end = span.first + line_count_near(axis, index, radius);
    }
    return span;
}

PORTABLE int peaks_offset(struct line axis, int index)
{
    return (index < axis.length ? index : index - axis.length) * axis.stride;
}

/* Whether a cell of the span is larger than `cell`, or equal to it and earlier. A NaN is neither. */
PORTABLE bool peaks_span_beats(struct line axis, struct peaks_span span, int row, const float *search,
                               int cell)
{
    bool beats = false;
    for (int i = span.first; i < span.end; i++) {
        int other = row + peaks_offset(axis, i);
        beats |= (search[other] > search[cell]) | ((search[other] == search[cell]) & (other < cell));
    }
    return beats;
}

PORTABLE bool peaks_tops_box(const struct line *axes, const float *search, int cell, int radius)
{
    struct peaks_span spans[PEAKS_AXES];
    for (int i = 0; i < PEAKS_AXES; i++)
        spans[i] = peaks_span_around(axes[i], cell, radius);
    for (int i = spans[0].first; i < spans[0].end; i++) {
        for (int j = spans[1].first; j < spans[1].end; j++) {
            for (int k = spans[2].first; k < spans[2].end; k++) {
                int row = peaks_offset(axes[0], i) + peaks_offset(axes[1], j) + peaks_offset(axes[2], k);
                if (peaks_span_beats(axes[3], spans[3], row, search, cell))
                    return false;
            }
        }
    }
    return true;
}

/* The box doubles until it has the full radius. Only one cell in a box's worth survives each size, so the
 * work for an average cell grows with the logarithm of the radius, whatever the data. */
PORTABLE bool peaks_is_maximum(const struct peaks *peaks, const float *search, int cell)
{
    for (int radius = 1; radius < 2 * peaks->radius; radius *= 2)
        if (!peaks_tops_box(peaks->axes, search, cell, radius < peaks->radius ? radius : peaks->radius))
            return false;
    return true;
}

/* A stage that gives the table, and not keys. */
static inline bool peaks_is_last(const struct stage *stage)
{
    return !stage->out.format.is_complex;
}
