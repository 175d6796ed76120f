/* Moving: the mean, the maximum or the minimum of every window, at a cost that does not grow with its size.
 *
 * The windows that end within one *run* of MOVING_RUN items share a core, and each adds a few items on either
 * side. But for a few items more, the core is whole runs: a shorter window over the runs' totals. That is the
 * same problem a *level* up. Runs count from index 0, so the bits do not depend on the shard; and nothing is
 * ever subtracted, so a NaN or a huge value affects only the windows that hold it. */
#pragma once

#include "kernels/stages/reduce.h"
#include "kernels/stages/windows.h"

#define MOVING_RUN 8
#define MOST_MOVING_SIZE ((int64_t)1 << 28)

struct moving {
    struct windows windows;
    enum reduce_op op;
};

struct moving_level {
    struct window_call arrays;
    int size;
    enum reduce_op op;
    float divisor;
    struct strip totals, cores; /* the input and output of the level above, if there is one */
    int64_t first_run;          /* those that hold an output */
    int runs;
};

/* What a device does for every line and column of a level. */
struct moving_device {
    void *self;
    float *room;
    int64_t room_floats; /* at least moving_least_room() */
    void (*add_runs)(void *self,
                     const struct moving_level *level); /* moving_total() for each of the totals */
    void (*give_runs)(void *self, const struct moving_level *level); /* moving_run() for each run */
};

int moving_append(struct program *program, struct windows windows, struct reach reach, enum reduce_op op);

/* In floats, for one column at a time. It is less than the call's arrays hold, or a few dozen. */
int64_t moving_least_room(const struct stage_call *call);

void moving_run_levels(const struct stage_call *call, const struct moving_device *device);

PORTABLE float moving_identity(enum reduce_op op)
{
    return op == REDUCE_MAX ? -INFINITY : op == REDUCE_MIN ? INFINITY : 0;
}

PORTABLE float moving_combine(enum reduce_op op, float total, float value)
{
    return REDUCE_COMBINE(op, total, value);
}

/* The `count` items from `place` on, added to `total`. */
PORTABLE float moving_span(enum reduce_op op, struct strip in, const float *column, int place, int count,
                           float total)
{
    for (int i = 0; i < count; i++)
        total = moving_combine(op, total, strip_read(in, column, place + i));
    return total;
}

/* `op` is the level's, and a parameter so that callers can make it a constant. `index` counts from the first
 * total. */
PORTABLE void moving_total(enum reduce_op op, const struct moving_level *level, int line, int column,
                           int index)
{
    struct strip in = level->arrays.in;
    int place = (int)(level->totals.first * MOVING_RUN - in.first) + index * MOVING_RUN;
    strip_column(level->totals, line, column)[index * level->totals.item_stride] =
        moving_span(op, in, strip_column(in, line, column), place, MOVING_RUN, moving_identity(op));
}

/* The results of the windows that end in a run, which counts from the first. */
PORTABLE void moving_run(enum reduce_op op, const struct moving_level *level, int line, int column, int run,
                         float *results)
{
    struct strip in = level->arrays.in;
    const float *items = strip_column(in, line, column);
    int end = (int)(level->first_run * MOVING_RUN - in.first) + run * MOVING_RUN,
        start = end - level->size + 1;
    if (level->size < MOVING_RUN) {
        for (int i = 0; i < MOVING_RUN; i++)
            results[i] = moving_span(op, in, items, start + i, level->size, moving_identity(op));
        return;
    }
    float before = level->cores.data
                       ? strip_column(level->cores, line, column)[run * level->cores.item_stride]
                       : moving_identity(op);
    results[MOVING_RUN - 1] =
        moving_span(op, in, items, start + MOVING_RUN - 1, level->size % MOVING_RUN, before);
    for (int i = MOVING_RUN - 2; i >= 0; i--)
        results[i] = moving_combine(op, results[i + 1], strip_read(in, items, start + i));
    float after = moving_identity(op);
    for (int i = 0; i < MOVING_RUN; i++) {
        after = moving_combine(op, after, strip_read(in, items, end + i));
        results[i] = moving_combine(op, results[i], after);
    }
}

/* Where in the output the first result of a run belongs. Some of them may lie outside it. */
PORTABLE int moving_place(const struct moving_level *level, int run)
{
    return (int)(level->first_run * MOVING_RUN - level->arrays.out.first) + run * MOVING_RUN;
}
