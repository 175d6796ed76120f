#include "client/cli/files/numbers.h"

#include <complex.h>
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "client/cli/files/text.h"

#define PADDING " \t\"'()[]{}" /* says nothing about the values */
#define DELIMITERS ",;"
#define DIGITS "0123456789"
#define LEAST_BINARY_DIGITS 8

struct reading {
    struct numbers *numbers;
    int64_t count, room;
    int64_t row_start;           /* the count when the present row began */
    const char *title, *comment; /* the last before the values */
    bool in_brackets, was_wrapped, first_row_is_whole;
    int64_t whole_numbers;
    int64_t doubtful_rows; /* that would each be one number, if a comma were the decimal mark */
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
            return error_out_of_memory(reading->error);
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
    reading->first_row_is_whole |= numbers->rows == 0 && reading->whole_numbers == columns;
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
    for (const char *field = at; (field = strpbrk(field, DELIMITERS)); field++)
        if (starts_number(field + 1 + strspn(field + 1, PADDING)))
            return false;
    return strcmp(at, "NA") != 0 && isalpha((unsigned char)*at) &&
           (end == at || isalpha((unsigned char)*end)) && !strchr(at, '=') && !strchr(at, '.');
}

/* Neither "50%" nor a spreadsheet's "#DIV/0!" starts a comment. Returns the comment, or NULL. */
static const char *cut_comment(char *line)
{
    for (char *at = line; (at = strpbrk(at, "#%")); at++) {
        size_t letters = strspn(at + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ/0");
        bool is_error_cell =
            strncmp(at, "#N/A", 4) == 0 || (letters && (at[1 + letters] == '!' || at[1 + letters] == '?'));
        if (!is_error_cell && (at == line || strchr(" \t", at[-1]))) {
            *at = '\0';
            return at + 1;
        }
    }
    return NULL;
}

/* -0,25 or "1,5E-3". */
static bool may_have_decimal_comma(const char *at)
{
    at += strspn(at, "+-");
    at += strspn(at, DIGITS);
    if (*at++ != ',' || !isdigit((unsigned char)*at))
        return false;
    at += strspn(at, DIGITS "eE+-");
    return !at[strspn(at, PADDING DELIMITERS)];
}

/* A spreadsheet quotes a cell that has a comma in it: "0,25" or "1,024". */
static bool has_quoted_comma(const char *line)
{
    bool is_quoted = false;
    for (; *line; line++) {
        is_quoted ^= *line == '"';
        if (is_quoted && isdigit((unsigned char)*line) && line[1] == ',' && isdigit((unsigned char)line[2]))
            return true;
    }
    return false;
}

/* Returns the last of its characters that is not a space. */
static char follow_brackets(struct reading *reading, const char *line)
{
    char last = '\0';
    for (; *line; line++) {
        reading->in_brackets = strchr("[{(", *line) || (reading->in_brackets && !strchr("]})", *line));
        last = isspace((unsigned char)*line) ? last : *line;
    }
    return last;
}

static int read_values(struct reading *reading, const char *line, char *at)
{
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
        if (*at == '0' && end - at >= LEAST_BINARY_DIGITS && strspn(at, "01") == (size_t)(end - at) &&
            creal(value) > 1)
            return error_set(reading->error, -EINVAL,
                             "'%.*s' looks like binary digits; save the values in decimal",
                             (int)min64(end - at, 40), at);
        reading->whole_numbers += strspn(at, DIGITS "+-") == (size_t)(end - at);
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
    return 0;
}

static int read_line(struct reading *reading, char *line)
{
    const char *comment = cut_comment(line);
    char *at = line + strspn(line, PADDING), last = follow_brackets(reading, line);
    reading->comment = comment && reading->count == 0 ? comment : reading->comment;
    /* As MATLAB's filter designer heads its files. */
    if (comment && strstr(comment, "Coefficient Format:") && !strstr(comment, "Decimal"))
        return error_set(reading->error, -EINVAL, "its coefficients are not in decimal; save them so");
    if (strcmp(line, "\"\"") == 0)
        return error_set(reading->error, -EINVAL, "a value is missing");
    if (!at[strspn(at, PADDING DELIMITERS)])
        return 0;
    if (reading->count == 0 && !reading->title && is_title(at)) {
        reading->title = at;
        return 0;
    }
    if (has_quoted_comma(line))
        return error_set(
            reading->error, -EINVAL,
            "a quoted value has a comma; the decimal mark is '.', and thousands have no separator");
    if (reading->was_wrapped)
        return error_set(
            reading->error, -EINVAL,
            "within [ ] or the like, a new line may go on with the row or start another; end the line "
            "before with ',' or ';'");
    reading->doubtful_rows += may_have_decimal_comma(at);
    if (read_values(reading, line, at) < 0)
        return reading->error->code;
    if (reading->in_brackets && last == ',')
        return 0;
    reading->was_wrapped = reading->in_brackets && last != ';' && reading->count > reading->row_start + 1;
    return end_row(reading);
}

/* How many columns the title names. `names_parts` is set if they are a real and an imaginary one. */
static int count_titles(const char *title, bool *names_parts)
{
    static const char *const parts[][2] = {{"re", "im"}, {"real", "imag"}, {"real", "imaginary"}, {"i", "q"}};
    char words[2][16] = {""};
    const char *separators = strpbrk(title, DELIMITERS "\t") ? DELIMITERS "\t" : " ";
    int count = 0;
    for (; *(title += strspn(title, PADDING DELIMITERS)); title += strcspn(title, separators), count++)
        if (count < 2)
            snprintf(words[count], sizeof words[count], "%.*s", (int)strcspn(title, PADDING DELIMITERS),
                     title);
    for (size_t i = 0; i < ARRAY_LENGTH(parts); i++)
        *names_parts |=
            count == 2 && strcasecmp(words[0], parts[i][0]) == 0 && strcasecmp(words[1], parts[i][1]) == 0;
    return count;
}

/* A table is a row for each filter. What only looks like one must not pass for it. */
static int interpret_table(struct reading *reading)
{
    struct numbers *numbers = reading->numbers;
    bool names_parts = false;
    int titles = reading->title ? count_titles(reading->title, &names_parts) : 0;
    if (reading->comment)
        count_titles(reading->comment, &names_parts);
    numbers->may_have_numbered_title =
        numbers->rows > 2 && reading->first_row_is_whole && reading->whole_numbers == numbers->columns;
    for (int64_t i = 0; i < numbers->columns; i++)
        numbers->may_have_numbered_title &= numbers->values[i] == (double)i;
    if (names_parts && numbers->columns == 2) {
        for (int64_t i = 0; i < numbers->rows; i++)
            numbers->values[i] = numbers->values[2 * i] + I * numbers->values[2 * i + 1];
        numbers->columns = 1;
    } else if (numbers->rows > 1 && reading->doubtful_rows == numbers->rows) {
        return error_set(reading->error, -EINVAL,
                         "its commas may be decimal marks; the decimal mark is '.', and two columns of whole "
                         "numbers need a space after the comma");
    } else if (numbers->rows > 1 && titles > 1 && titles == numbers->columns) {
        return error_set(reading->error, -EINVAL,
                         "its title names %d columns, but a table is read by rows; keep one column, call two "
                         "real and imag, or remove the title",
                         titles);
    }
    return 0;
}

/* GNU Radio's filter designer saves a line for each of its settings, and one of them is the taps. */
static char *find_designed_taps(char *text)
{
    char *taps = strstr(text, "restype,") ? strstr(text, "\ntaps,") : NULL;
    if (!taps)
        return text;
    taps += strlen("\ntaps,");
    taps[strcspn(taps, "\r\n")] = '\0';
    return taps;
}

int numbers_parse(char *text, size_t bytes, struct numbers *numbers, struct error *error)
{
    struct reading reading = {.numbers = numbers, .error = error};
    *numbers = (struct numbers){0};
    int start = text_start(text, bytes, error);
    if (start < 0)
        return start;
    text = find_designed_taps(text + start);
    text += strncmp(text, "sep=", 4) == 0 ? strcspn(text, "\r\n") : 0; /* a line for Excel */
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
    if (reading.count > reading.row_start && end_row(&reading) < 0)
        return error->code;
    return reading.count ? interpret_table(&reading) : error_set(error, -EINVAL, "it holds no numbers");
}
