#include "kernels/lowering/ratio.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define LARGEST_TERM ((int128)1 << 126)

static int128 common_divisor(int128 a, int128 b)
{
    for (a = a < 0 ? -a : a; a != 0;) {
        int128 rest = b % a;
        b = a;
        a = rest;
    }
    return b;
}

struct ratio ratio_make(int128 numerator, int128 denominator)
{
    int128 divisor = common_divisor(numerator, denominator);
    return (struct ratio){numerator / divisor, denominator / divisor};
}

static bool multiply(int128 a, int128 b, int128 *product)
{
    return !__builtin_mul_overflow(a, b, product) && *product<LARGEST_TERM && * product> - LARGEST_TERM;
}

bool ratio_multiply(struct ratio a, struct ratio b, struct ratio *result)
{
    struct ratio left = ratio_make(a.numerator, b.denominator),
                 right = ratio_make(b.numerator, a.denominator);
    return multiply(left.numerator, right.numerator, &result->numerator) &&
           multiply(left.denominator, right.denominator, &result->denominator);
}

bool ratio_divide(struct ratio a, struct ratio b, struct ratio *result)
{
    return ratio_multiply(a, (struct ratio){b.denominator, b.numerator}, result);
}

double ratio_to_double(struct ratio ratio)
{
    return (double)((long double)ratio.numerator / (long double)ratio.denominator);
}

static bool times_power(int128 digits, int base, long exponent, struct ratio *result)
{
    struct ratio factor = {exponent > 0 ? base : 1, exponent > 0 ? 1 : base};
    *result = (struct ratio){digits, 1};
    for (long i = labs(exponent); i > 0; i--)
        if (!ratio_multiply(*result, factor, result))
            return false;
    return true;
}

/* The first convergent of the continued fraction of `exact` that rounds to `value`. */
static struct ratio simplest(struct ratio exact, double value)
{
    struct ratio before = {0, 1}, now = {1, 0};
    do {
        int128 whole = exact.numerator / exact.denominator;
        struct ratio next = {whole * now.numerator + before.numerator,
                             whole * now.denominator + before.denominator};
        exact = (struct ratio){exact.denominator, exact.numerator % exact.denominator};
        before = now;
        now = next;
    } while (exact.denominator != 0 && ratio_to_double(now) != value);
    return now;
}

struct ratio ratio_within(struct ratio exact, int64_t most)
{
    struct ratio before = {0, 1}, now = {1, 0};
    while (exact.denominator != 0) {
        int128 whole = exact.numerator / exact.denominator;
        struct ratio next = {whole * now.numerator + before.numerator,
                             whole * now.denominator + before.denominator};
        if (next.numerator > most || next.denominator > most)
            break;
        exact = (struct ratio){exact.denominator, exact.numerator % exact.denominator};
        before = now;
        now = next;
    }
    return now;
}

bool ratio_from_double(double value, struct ratio *result)
{
    if (!isfinite(value))
        return false;
    char text[32], *exponent;
    double size = fabs(value);
    snprintf(text, sizeof text, "%.14e", size);
    if (strtod(text, NULL) == size) {
        text[1] = text[0]; /* overwrite the point */
        long long digits = strtoll(text + 1, &exponent, 10);
        if (!times_power(digits, 10, strtol(exponent + 1, NULL, 10) - 14, result))
            return false;
    } else {
        int power;
        double mantissa = frexp(size, &power);
        if (!times_power((int64_t)ldexp(mantissa, 53), 2, power - 53, result))
            return false;
        *result = simplest(*result, size);
    }
    result->numerator *= value < 0 ? -1 : 1;
    return true;
}

void ratio_fraction_digits(struct ratio ratio, uint32_t *digits, int count)
{
    int128 rest = ratio.numerator % ratio.denominator;
    rest += rest < 0 ? ratio.denominator : 0;
    for (int i = 0; i < count; i++) {
        digits[i] = 0;
        for (int bit = 0; bit < 32; bit++) {
            rest *= 2;
            digits[i] = digits[i] << 1 | (rest >= ratio.denominator);
            rest -= rest >= ratio.denominator ? ratio.denominator : 0;
        }
    }
}
