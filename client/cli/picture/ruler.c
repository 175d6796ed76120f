#include "client/cli/picture/ruler.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define MINUS "\u2212"
#define LONG_LABEL_DIGITS 6
#define MOST_DIGITS 15
#define LEAST_SCALE 0.65 /* of type that can still be read */

/* In ems. */
#define DIGIT_WIDTH 0.64
#define LABEL_GAP 0.7
#define LINE_HEIGHT 1.15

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

void ruler_ticks(const struct ruler *ruler, int wanted, bool is_level, struct ticks *ticks)
{
    ticks->count = 0;
    ticks->scale = 1;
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

/* ---- Listed values ---- */

/* Enough significant digits to show `value` to within `resolution`. */
static int digits_for(double value, double resolution)
{
    double digits = value == 0 ? 1 : floor(log10(fabs(value))) - floor(log10(resolution)) + 1;
    return (int)fmax(1, fmin(digits, MOST_DIGITS));
}

/* A station is known by its whole frequency, so that is shown to the hertz, or finer if another is as near.
 */
static int frequency_digits(const double *listed, int64_t count, int64_t index)
{
    double resolution = 1;
    for (int64_t i = 0; i < count; i++)
        if (listed[i] != listed[index])
            resolution = fmin(resolution, fabs(listed[i] - listed[index]) / 2);
    return (int)max64(4, digits_for(listed[index], resolution));
}

void ruler_name_frequency(const double *listed, int64_t count, int64_t index, char *name, size_t room)
{
    static const char *const prefixes[] = {"", "k", "M", "G"};
    double hz = listed[index];
    int thousands = (int)fmin(log10(fmax(1, fabs(hz))) / 3, 3);
    snprintf(name, room, "%.*g %sHz", frequency_digits(listed, count, index), hz / pow(1000, thousands),
             prefixes[thousands]);
}

static int listed_digits(const struct ruler *ruler, double largest, int64_t index)
{
    double span = ruler->listed[ruler->count - 1] - ruler->listed[0];
    /* The list ascends, so the nearest are next to it. */
    int64_t first = max64(0, index - 1), end = min64(ruler->count, index + 2);
    if (strcmp(ruler->unit, "Hz") == 0)
        return frequency_digits(ruler->listed + first, end - first, index - first);
    return (int)max64(4, 3 + (span > 0 ? (int)fmin(9, ceil(log10(largest / span))) : 0));
}

static void mark_every(const struct ruler *ruler, int64_t step, struct ticks *ticks)
{
    double largest = fmax(fabs(ruler->listed[0]), fabs(ruler->listed[ruler->count - 1]));
    double unit = choose_unit(ruler, largest, ticks->title, sizeof ticks->title);
    ticks->count = 0;
    for (int64_t i = step / 2; i < ruler->count; i += step)
        add_mark(ticks, ((double)i + 0.5) / (double)ruler->count, ruler->listed[i] / unit, "%.*g",
                 listed_digits(ruler, largest, i));
}

/* In ems. A point is half as wide as a digit, and a minus a little wider. */
static double label_width(const char *label)
{
    bool is_negative = strncmp(label, MINUS, strlen(MINUS)) == 0;
    size_t letters = strlen(label) - (is_negative ? strlen(MINUS) : 0);
    return DIGIT_WIDTH * ((double)letters - (strchr(label, '.') ? 0.5 : 0) + (is_negative ? 1.3 : 0));
}

/* The largest scale at which no label runs into the one before it. */
static double scale_to_fit(const struct ticks *ticks, double length, bool is_level)
{
    double scale = 1;
    for (int i = 1; i < ticks->count; i++) {
        double widths = label_width(ticks->marks[i - 1].label) + label_width(ticks->marks[i].label);
        double room = (ticks->marks[i].at - ticks->marks[i - 1].at) * length;
        scale = fmin(scale, room / (is_level ? widths / 2 + LABEL_GAP : LINE_HEIGHT));
    }
    return scale;
}

void ruler_listed_ticks(const struct ruler *ruler, double length, double widest, bool is_level,
                        struct ticks *ticks)
{
    int64_t step = divide_up(ruler->count, MOST_TICKS);
    do {
        mark_every(ruler, step, ticks);
        ticks->scale = scale_to_fit(ticks, length, is_level);
        step += 1 + step / 16;
    } while (ticks->scale < LEAST_SCALE);
    for (int i = 0; !is_level && i < ticks->count; i++)
        ticks->scale = fmin(ticks->scale, widest / label_width(ticks->marks[i].label));
}
