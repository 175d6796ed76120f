#pragma once

#include <stdint.h>
#include <time.h>

#define MICROSECOND_NS ((int64_t)1000)
#define MILLISECOND_NS ((int64_t)1000000)
#define SECOND_NS ((int64_t)1000000000)

static inline int64_t clock_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND_NS + now.tv_nsec;
}
