/* What a standard deviation is reduced as. A group of four floats describes some values: their count, their
 * mean in two parts, and their variance. Groups combine in float64, as distances from the first mean, so a
 * large mean costs no accuracy. */
#pragma once

#include "kernels/graph/stage.h"

enum moment {
    MOMENT_COUNT,
    MOMENT_MEAN,
    MOMENT_MEAN_REST, /* what float32 could not hold of it */
    MOMENT_VARIANCE,
    MOMENTS,
};

/* It is as large as a double for each float of a group. */
struct moment_sums {
    double count, origin;
    double distances, squares;
};

PORTABLE void moments_add(struct moment_sums *sums, const float *group, bool is_first)
{
    double count = group[MOMENT_COUNT], mean = (double)group[MOMENT_MEAN] + (double)group[MOMENT_MEAN_REST];
    if (is_first) {
        sums->count = sums->distances = sums->squares = 0;
        sums->origin = mean;
    }
    double distance = mean - sums->origin;
    sums->count += count;
    sums->distances += count * distance;
    sums->squares += count * ((double)group[MOMENT_VARIANCE] + distance * distance);
}

PORTABLE void moments_give(const struct moment_sums *sums, float *group)
{
    double distance = sums->distances / sums->count, mean = sums->origin + distance;
    double variance = sums->squares / sums->count - distance * distance;
    group[MOMENT_COUNT] = (float)sums->count;
    group[MOMENT_MEAN] = (float)mean;
    group[MOMENT_MEAN_REST] = (float)(mean - (double)(float)mean);
    group[MOMENT_VARIANCE] = format_same_nan((float)(variance < 0 ? 0 : variance));
}

/* Of `count` groups that are `stride` floats apart. */
PORTABLE void moments_combine(const float *groups, int count, int stride, float *result)
{
    struct moment_sums sums = {0, 0, 0, 0};
    for (int i = 0; i < count; i++)
        moments_add(&sums, groups + (int64_t)i * stride, i == 0);
    moments_give(&sums, result);
}
