/* What combines many values into one, over time or along an axis. */
#pragma once

#include "kernels/lowering/op.h"
#include "kernels/stages/reduce.h"

#define MOST_WINDOW ((int64_t)1 << 32)
#define MOST_MEDIAN ((int64_t)1 << 26)
#define STATISTICS "mean|sum|max|min|median|std"

enum statistic {
    STATISTIC_MEAN = REDUCE_MEAN,
    STATISTIC_SUM = REDUCE_SUM,
    STATISTIC_MAX = REDUCE_MAX,
    STATISTIC_MIN = REDUCE_MIN,
    STATISTIC_MEDIAN,
    STATISTIC_STD,
};

/* Reads the argument op, which must suit the signal. */
int statistics_read(struct lowering *lowering, enum statistic *statistic);

/* Reads how many things to combine, which are `items` apart: a count, a duration, or `all` for REDUCE_ALL. */
int statistics_read_count(struct lowering *lowering, const char *key, double items, int64_t most,
                          int64_t *count);

/* The same, for a window of up to MOST_WINDOW. */
int statistics_read_window(struct lowering *lowering, const char *key, int64_t items, int64_t *window);

/* `key` is the argument that gave the window. */
int statistics_over_time(struct lowering *lowering, enum statistic statistic, const char *key,
                         int64_t window);

/* It drops the axis. */
int statistics_along_axis(struct lowering *lowering, enum statistic statistic, int axis);
