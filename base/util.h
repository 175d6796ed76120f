/* Small arithmetic that every part uses. */
#pragma once

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ARRAY_LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

#define KIB ((int64_t)1 << 10)
#define MIB ((int64_t)1 << 20)
#define GIB ((int64_t)1 << 30)

/* Marks a function that both the host and a GPU run. */
#ifdef __CUDACC__
#define PORTABLE static inline __host__ __device__
#else
#define PORTABLE static inline
#endif

__extension__ typedef __int128 int128;
__extension__ typedef unsigned __int128 uint128;

PORTABLE int64_t min64(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

PORTABLE int64_t max64(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

PORTABLE int64_t clamp64(int64_t value, int64_t low, int64_t high)
{
    return max64(low, min64(value, high));
}

/* For value >= 0 and divisor > 0. */
PORTABLE int64_t divide_up(int64_t value, int64_t divisor)
{
    return value / divisor + (value % divisor != 0);
}

PORTABLE int64_t round_up(int64_t value, int64_t multiple)
{
    return divide_up(value, multiple) * multiple;
}

/* The remainder in [0, divisor), for a value of either sign. */
PORTABLE int64_t modulo(int64_t value, int64_t divisor)
{
    int64_t rest = value % divisor;
    return rest < 0 ? rest + divisor : rest;
}

/* For terms >= 0. */
static inline int64_t add_saturating(int64_t a, int64_t b)
{
    return a > INT64_MAX - b ? INT64_MAX : a + b;
}

/* For factors >= 0. A product too large to hold becomes INT64_MAX, which fails every size check. */
static inline int64_t multiply_saturating(int64_t a, int64_t b)
{
    int128 product = (int128)a * b;
    return product > INT64_MAX ? INT64_MAX : (int64_t)product;
}
