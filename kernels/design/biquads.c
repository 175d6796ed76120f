#include "kernels/design/biquads.h"

#include <math.h>

#define NEGLIGIBLE_SHARE 0x1p-40
#define TINY 0x1p-900 /* a section that has died away is zeroed, since subnormal arithmetic is slow */

struct state {
    double first, second;
};

/* One sample through the cascade, in transposed direct form II. */
static double advance(const struct biquads *filter, struct state *states, double x)
{
    for (int i = 0; i < filter->count; i++) {
        const struct biquad *section = &filter->sections[i];
        double y = section->b0 * x + states[i].first;
        y = fabs(y) < TINY ? 0 : y;
        states[i].first = section->b1 * x - section->a1 * y + states[i].second;
        states[i].second = section->b2 * x - section->a2 * y;
        x = y;
    }
    return x;
}

double biquads_radius(const struct biquads *filter)
{
    double radius = 0;
    for (int i = 0; i < filter->count; i++) {
        double half = fabs(filter->sections[i].a1) / 2, product = filter->sections[i].a2;
        double discriminant = fma(half, half, -product);
        radius = fmax(radius, discriminant < 0 ? sqrt(product) : half + sqrt(discriminant));
    }
    return radius;
}

void biquads_apply(const struct biquads *filter, double complex *values, int64_t count)
{
    struct state states[MOST_BIQUADS] = {0};
    for (int64_t n = 0; n < count; n++)
        values[n] = advance(filter, states, creal(values[n]));
}

/* The response is summed a span at a time. A span outlasts the numerators' delay and the time constant of the
 * slowest pole, so a quiet one is no mere gap or zero crossing, and all that follows it sums to about as
 * much. A sum that is no longer finite ends the search too. */
int64_t biquads_horizon(const struct biquads *filter, int64_t most)
{
    double decay = 1 - biquads_radius(filter), total = 0;
    if (decay * (double)most < 1)
        return -1;
    struct state states[MOST_BIQUADS] = {0};
    int64_t span = 2 * (int64_t)filter->count + (int64_t)ceil(1 / decay);
    for (int64_t end = span, n = 0; end <= most; end += span) {
        double sum = 0;
        for (; n < end; n++)
            sum += fabs(advance(filter, states, n == 0));
        total += sum;
        if (!(sum > NEGLIGIBLE_SHARE * total))
            return end;
    }
    return -1;
}
