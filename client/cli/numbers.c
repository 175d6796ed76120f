#include "client/cli/numbers.h"

#include <complex.h>
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define PADDING " \t\"'()[]{}" /* says nothing about the values */
#define DELIMITERS ",;"

struct reading {
    struct numbers *numbers;
    int64_t count, room;
    int64_t row_start; /* the count when the present row began */
    bool saw_title;
    struct error *error;
};

/* strtod() would also take hexadecimal, "inf" and "nan". */
static bool starts_number(const char *at)
{
    at += *at == '+' || *at == '-';
    at += *at == '.';
    return *at >= '0' && *at <= '9' && at[1] != 'x' && at[1] != 'X';
}

static bool is_imaginary_unit(char c)
{
    return c == 'j' || c == 'i';
}

/* 1.5, 2j, 1+2j or MATLAB's "1 + 2i". Returns where it ends, or NULL. */
static char *take_number(char *at, double complex *value)
{
    if (!starts_number(at))
        return NULL;
    *value = strtod(at, &at);
    if (is_imaginary_unit(*at)) {
        *value *= I;
        return at + 1;
    }
    /* "1 -2j" is two values. */
    size_t before = strspn(at, " ");
    char *sign = at + before, *end;
    if (*sign != '+' && *sign != '-')
        return at;
    size_t after = strspn(sign + 1, " ");
    if ((before > 0) != (after > 0) || !starts_number(sign + 1 + after))
        return at;
    double imaginary = strtod(sign + 1 + after, &end);
    if (!is_imaginary_unit(*end))
        return at;
    *value += (*sign == '-' ? -imaginary : imaginary) * I;
    return end + 1;
}

static int keep(struct reading *reading, double complex value)
{
    if (reading->count == MOST_NUMBERS)
        return error_set(reading->error, -E2BIG, "there are more than %" PRId64 " values", MOST_NUMBERS);
    if (reading->count == reading->room) {
        reading->room = max64(1024, 2 * reading->room);
        double complex *values = realloc(reading->numbers->values, (size_t)reading->room * sizeof *values);
        if (!values)
            return error_set(reading->error, -ENOMEM, "out of memory");
        reading->numbers->values = values;
    }
    reading->numbers->values[reading->count++] = value;
    return 0;
}

static int end_row(struct reading *reading)
{
    struct numbers *numbers = reading->numbers;
    int64_t columns = reading->count - reading->row_start;
    if (numbers->rows > 0 && columns != numbers->columns)
        return error_set(reading->error, -EINVAL,
                         "it has %" PRId64 " values, but the rows before have %" PRId64
                         "; the decimal mark is '.'",
                         columns, numbers->columns);
    numbers->columns = columns;
    numbers->rows++;
    reading->row_start = reading->count;
    return 0;
}

/* A column's name. It must not be a value that went wrong, or an assignment that holds values. */
static bool is_title(const char *at)
{
    char *end;
    strtod(at, &end);
    return isalpha((unsigned char)*at) && (end == at || isalpha((unsigned char)*end)) && !strchr(at, '=') &&
           !strchr(at, '.');
}

/* Neither "50%" nor a spreadsheet's "#DIV/0!" starts a comment. */
static void cut_comment(char *line)
{
    for (char *at = line; (at = strpbrk(at, "#%")); at++) {
        size_t letters = strspn(at + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ/0");
        bool is_error_cell =
            strncmp(at, "#N/A", 4) == 0 || (letters && (at[1 + letters] == '!' || at[1 + letters] == '?'));
        if (!is_error_cell && (at == line || strchr(" \t", at[-1]))) {
            *at = '\0';
            return;
        }
    }
}

static int read_line(struct reading *reading, char *line)
{
    cut_comment(line);
    char *at = line + strspn(line, PADDING);
    if (!at[strspn(at, PADDING DELIMITERS)])
        return 0;
    if (reading->count == 0 && !reading->saw_title && is_title(at)) {
        reading->saw_title = true;
        return 0;
    }
    /* With decimal commas, "0,5;0,25" would pass for four numbers, and "0,5 0,25" too. */
    char delimiter = '\0';
    while (*at) {
        if (strchr(DELIMITERS, *at))
            return error_set(reading->error, -EINVAL, "a value is missing before a separator");
        double complex value;
        char *end = take_number(at, &value);
        if (!end || (*end && !strchr(PADDING DELIMITERS, *end)))
            return error_set(reading->error, -EINVAL, "'%.*s' is not a number",
                             (int)min64((int64_t)strcspn(at, " \t" DELIMITERS), 40), at);
        if (at > line && at[-1] == '(' && *end == ')' && !is_imaginary_unit(end[-1]))
            return error_set(reading->error, -EINVAL,
                             "(%g) may mean a negative; write it with no parentheses", creal(value));
        if (keep(reading, value) < 0)
            return reading->error->code;
        end += strspn(end, PADDING);
        if (!end[strspn(end, PADDING DELIMITERS)])
            break;
        char found = strchr(DELIMITERS, *end) ? *end++ : ' ';
        if (delimiter && found != delimiter)
            return error_set(reading->error, -EINVAL,
                             "values are separated in two ways; the decimal mark is '.'");
        delimiter = found;
        at = end + strspn(end, PADDING);
    }
    return end_row(reading);
}

int numbers_parse(char *text, size_t bytes, struct numbers *numbers, struct error *error)
{
    struct reading reading = {.numbers = numbers, .error = error};
    *numbers = (struct numbers){0};
    if (memchr(text, '\0', bytes))
        return error_set(error, -EINVAL,
                         "it is neither an .npy file nor plain text; save it as UTF-8, not UTF-16");
    if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        text += strlen(BYTE_ORDER_MARK);
    for (int64_t line = 1; *text; line++) {
        char *end = text + strcspn(text, "\r\n");
        char *next = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
        *end = '\0';
        if (read_line(&reading, text) < 0) {
            error_prefix(error, "line %" PRId64 ": ", line);
            return error->code;
        }
        text = next;
    }
    return reading.count ? 0 : error_set(error, -EINVAL, "it holds no numbers");
}
