/* Exact fractions, for rates and frequencies. */
#pragma once

#include "base/util.h"

/* In lowest terms, with a positive denominator. */
struct ratio {
    int128 numerator, denominator;
};

/* These return false if the result's terms would pass 126 bits. */

/* The decimal of up to 15 digits that `value` stands for, or else the simplest fraction that rounds to it:
 * 0.1 is 1/10, and 1e6/3 is 1000000/3. */
bool ratio_from_double(double value, struct ratio *result);
bool ratio_multiply(struct ratio a, struct ratio b, struct ratio *result);

/* `b` is positive. */
bool ratio_divide(struct ratio a, struct ratio b, struct ratio *result);

struct ratio ratio_make(int128 numerator, int128 denominator);
double ratio_to_double(struct ratio ratio);

/* A positive ratio itself if neither term is above `most`, and otherwise the last convergent of its continued
 * fraction of which that holds. One of its terms is 0 if there is none. */
struct ratio ratio_within(struct ratio ratio, int64_t most);

/* The first `count` 32-bit digits of ratio - floor(ratio). */
void ratio_fraction_digits(struct ratio ratio, uint32_t *digits, int count);
