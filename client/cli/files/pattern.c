#include "client/cli/files/pattern.h"

#include <float.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST_DECIMALS 20

struct digits {
    char text[DBL_MAX_10_EXP + MOST_DECIMALS + 4];
};

static struct digits digits_of(double number, int decimals)
{
    struct digits digits;
    char *end = digits.text + snprintf(digits.text, sizeof digits.text, "%.*f", decimals, number);
    while (decimals > 0 && end[-1] == '0')
        end--;
    end -= end[-1] == '.';
    *end = '\0';
    return strcmp(digits.text, "-0") == 0 ? (struct digits){"0"} : digits;
}

static char *path_with(const char *pattern, size_t from, const char *number)
{
    char *path;
    size_t bytes;
    FILE *text = open_memstream(&path, &bytes);
    if (!text)
        return NULL;
    for (const char *mark; (mark = strstr(pattern + from, PATTERN_MARK)); from = 0) {
        fprintf(text, "%.*s%s", (int)(mark - pattern), pattern, number);
        pattern = mark + strlen(PATTERN_MARK);
    }
    fputs(pattern, text);
    if (fclose(text) == 0)
        return path;
    free(path);
    return NULL;
}

static int by_number(const void *a, const void *b, void *numbers)
{
    int64_t i = *(const int64_t *)a, j = *(const int64_t *)b;
    double first = ((const double *)numbers)[i], second = ((const double *)numbers)[j];
    return first != second ? (first > second) - (first < second) : (i > j) - (i < j);
}

/* The first place in `order` whose number reads as the one before it does; or 0. */
static int64_t find_repeat(const double *numbers, const int64_t *order, int64_t count, int decimals)
{
    for (int64_t i = 1; i < count; i++)
        if (strcmp(digits_of(numbers[order[i - 1]], decimals).text,
                   digits_of(numbers[order[i]], decimals).text) == 0)
            return i;
    return 0;
}

/* Returns how many, or an error. */
static int choose_decimals(const char *pattern, size_t from, const double *numbers, int64_t count,
                           struct error *error)
{
    int64_t *order = malloc((size_t)count * sizeof *order), repeat;
    if (!order)
        return error_out_of_memory(error);
    for (int64_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, (size_t)count, sizeof *order, by_number, (void *)numbers);
    int decimals = 0;
    while ((repeat = find_repeat(numbers, order, count, decimals)) && decimals < MOST_DECIMALS &&
           numbers[order[repeat - 1]] != numbers[order[repeat]])
        decimals++;
    if (repeat) {
        char *path = path_with(pattern, from, digits_of(numbers[order[repeat]], decimals).text);
        error_format(error, -EINVAL, "indices %" PRId64 " and %" PRId64 " would both go to %s",
                     order[repeat - 1], order[repeat], path ? path : pattern);
        free(path);
    }
    free(order);
    return repeat ? -EINVAL : decimals;
}

int pattern_fill(const char *pattern, size_t from, const double *numbers, int64_t count, char **paths,
                 struct error *error)
{
    int decimals = choose_decimals(pattern, from, numbers, count, error);
    if (decimals < 0)
        return decimals;
    for (int64_t i = 0; i < count; i++)
        if (!(paths[i] = path_with(pattern, from, digits_of(numbers[i], decimals).text)))
            return error_out_of_memory(error);
    return 0;
}
