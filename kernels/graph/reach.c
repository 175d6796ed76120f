#include "kernels/graph/reach.h"

/* floor(value / divisor), kept within the range of indices. */
static int64_t divide_down(int128 value, int64_t divisor)
{
    int128 quotient = divisor == 1 ? value : value / divisor - (value % divisor < 0);
    if (quotient > ENDLESS)
        return ENDLESS;
    return quotient < -ENDLESS ? -ENDLESS : (int64_t)quotient;
}

struct range range_clip(struct range range, int64_t length)
{
    int64_t first = clamp64(range.first, 0, length);
    return (struct range){first, clamp64(range.end, first, length)};
}

struct range range_hull(struct range a, struct range b)
{
    if (range_count(a) == 0 || range_count(b) == 0)
        return range_count(a) == 0 ? b : a;
    return (struct range){min64(a.first, b.first), max64(a.end, b.end)};
}

struct reach reach_identity(void)
{
    return (struct reach){.step = 1, .per = 1, .grid = 1};
}

int64_t reach_length(const struct reach *reach, int64_t input_length)
{
    return max64(0, divide_down((int128)input_length * reach->per + reach->bias, reach->step));
}

struct range reach_input(const struct reach *reach, struct range output)
{
    int128 lowest = output.first - output.first % reach->grid;
    int64_t first = divide_down(lowest * reach->step + reach->first, reach->per);
    if (output.end <= output.first)
        return (struct range){first, first};
    int128 highest = round_up(output.end, reach->grid) - 1;
    return (struct range){first, divide_down(highest * reach->step + reach->last + reach->per, reach->per)};
}

int64_t reach_settled(const struct reach *reach, int64_t inputs)
{
    /* Output m is settled when m*step + last < inputs*per. */
    int64_t count = divide_down((int128)inputs * reach->per - reach->last - 1 + reach->step, reach->step);
    return count <= 0 ? 0 : min64(count - count % reach->grid, reach_length(reach, inputs));
}

int64_t reach_span(const struct reach *reach, int64_t outputs)
{
    if (outputs <= 0)
        return 0;
    /* At worst the first output is the last of its block. */
    int128 computed = reach->grid + round_up(outputs - 1, reach->grid);
    int128 extent = (computed - 1) * reach->step + reach->last - reach->first;
    return max64(0, divide_down(extent + 2 * (int128)reach->per - 1, reach->per));
}
