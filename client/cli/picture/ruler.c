#include "client/cli/picture/ruler.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define MINUS "\u2212"
#define LONG_LABEL_DIGITS 6

/* Writes the title, and returns what values are divided by: a power of 1000 that suits the largest. */
static double choose_unit(const struct ruler *ruler, double largest, char *title, size_t room)
{
    static const char *const prefixes[] = {"n", "\u00b5", "m", "", "k", "M", "G"};
    bool is_time = strcmp(ruler->unit, "s") == 0, takes_prefix = is_time || strcmp(ruler->unit, "Hz") == 0;
    int thousands = largest > 0 ? (int)floor(log10(largest / 2) / 3) : 0;
    const char *name = strcmp(ruler->name, "freq") == 0 ? "frequency" : ruler->name;
    if (takes_prefix) {
        thousands = (int)clamp64(thousands, is_time ? -3 : 0, is_time ? 0 : 3);
        snprintf(title, room, "%s (%s%s)", name, prefixes[thousands + 3], ruler->unit);
    } else if (thousands < -1 || thousands > 1) {
        snprintf(title, room, "%s (\u00d7 1e%d%s%s)", name, 3 * thousands, *ruler->unit ? " " : "",
                 ruler->unit);
    } else {
        thousands = 0;
        snprintf(title, room, *ruler->unit ? "%s (%s)" : "%s", name, ruler->unit);
    }
    *title = (char)toupper(*title);
    return pow(1000, thousands);
}

/* The least of 1, 2, 5, 10, 20... that is at least `step`. */
static double round_step(double step)
{
    double decade = pow(10, floor(log10(step)));
    return decade * (step <= decade ? 1 : step <= 2 * decade ? 2 : step <= 5 * decade ? 5 : 10);
}

static void add_mark(struct ticks *ticks, double at, double value, const char *format, int digits)
{
    if (ticks->count == MOST_TICKS)
        return;
    char *label = ticks->marks[ticks->count].label;
    int used = sprintf(label, "%s", value < 0 ? MINUS : "");
    snprintf(label + used, sizeof ticks->marks->label - (size_t)used, format, digits, fabs(value));
    ticks->marks[ticks->count++].at = at;
}

static void mark_listed(const struct ruler *ruler, int wanted, struct ticks *ticks)
{
    double largest = fmax(fabs(ruler->listed[0]), fabs(ruler->listed[ruler->count - 1]));
    double unit = choose_unit(ruler, largest, ticks->title, sizeof ticks->title);
    double span = ruler->listed[ruler->count - 1] - ruler->listed[0];
    int digits = 3 + (span > 0 ? (int)fmin(9, ceil(log10(largest / span))) : 0);
    for (int64_t step = divide_up(ruler->count, wanted), i = step / 2; i < ruler->count; i += step)
        add_mark(ticks, ((double)i + 0.5) / (double)ruler->count, ruler->listed[i] / unit, "%.*g",
                 (int)max64(4, digits));
}

void ruler_ticks(const struct ruler *ruler, int wanted, bool is_level, struct ticks *ticks)
{
    ticks->count = 0;
    if (ruler->listed) {
        mark_listed(ruler, wanted, ticks);
        return;
    }
    double low = fmin(ruler->start, ruler->end), high = fmax(ruler->start, ruler->end),
           largest = fmax(-low, high);
    double unit = choose_unit(ruler, largest, ticks->title, sizeof ticks->title);
    if (!(high > low))
        return;
    if (is_level && log10(largest / (high - low)) + 2 > LONG_LABEL_DIGITS)
        wanted = wanted * 2 / 3;
    double step = round_step(fmax((high - low) / wanted, ruler->is_whole));
    int decimals = (int)fmax(0, ceil(-log10(step / unit) - 1e-9));
    for (int i = 0; i < MOST_TICKS; i++) {
        double value = (ceil(low / step - 1e-9) + i) * step;
        if (value <= high + 1e-9 * step)
            add_mark(ticks, ruler_fraction(ruler, value), value / unit, "%.*f", decimals);
    }
}
