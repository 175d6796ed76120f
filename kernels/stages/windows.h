/* Windows of equal size at equal steps, along time or along an axis, each of which gives one value. The
 * moving stages and the median all have this geometry, and so one kernel serves both directions. */
#pragma once

#include "kernels/graph/stage.h"

struct windows {
    int size;
    /* Along time these are 0, and the stage's reach has the rest. Along an axis, the first window starts at
     * index 0 and the last ends with the axis. */
    int length, count; /* of the axis, before and after */
    int stride;        /* cells from one index to the next */
};

/* Part of an array, as [line][item][column], with the columns side by side. Outside it, all is zero. */
struct strip {
    float *data;
    int64_t first; /* the index of its first item */
    int count;
    int line_stride, item_stride;
};

/* A call's arrays. An output's index is that of the last item of its window, if windows are one item apart.
 */
struct window_call {
    struct strip in, out;
    int lines, columns;
};

struct program;

/* `reach` is for windows along time. Each stage's parameters start with its struct windows. */
struct stage *windows_append(struct program *program, enum stage_kind kind, struct windows windows,
                             struct reach reach);

struct window_call windows_call(const struct stage_call *call);

static inline const struct windows *windows_of(const struct stage *stage)
{
    return (const struct windows *)stage->parameters;
}

/* The item at `place`, counted from the first, of the column that starts at `column`. */
PORTABLE float strip_read(struct strip strip, const float *column, int place)
{
    return (unsigned)place < (unsigned)strip.count ? column[place * strip.item_stride] : 0;
}

PORTABLE float *strip_column(struct strip strip, int line, int column)
{
    return strip.data + (line * strip.line_stride + column);
}
