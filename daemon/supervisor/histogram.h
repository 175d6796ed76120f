/* Durations, counted in the buckets that Prometheus shows. */
#pragma once

#include "base/util.h"

#define HISTOGRAM_BUCKETS 16

struct histogram {
    int64_t counts[HISTOGRAM_BUCKETS + 1]; /* the last is for all that is longer */
    double sum_ns;
};

/* 100, 200, 500 us, 1 ms and so on. */
static inline int64_t histogram_bound_ns(int bucket)
{
    int64_t bound_ns = (const int64_t[]){100000, 200000, 500000}[bucket % 3];
    for (; bucket >= 3; bucket -= 3)
        bound_ns *= 10;
    return bound_ns;
}

static inline void histogram_add(struct histogram *histogram, int64_t ns)
{
    int bucket = 0;
    while (bucket < HISTOGRAM_BUCKETS && ns > histogram_bound_ns(bucket))
        bucket++;
    histogram->counts[bucket]++;
    histogram->sum_ns += (double)ns;
}
