#include "base/quantity.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define LONGEST_MANTISSA 80

static const struct {
    char letter;
    int exponent;
} prefixes[] = {{'k', 3}, {'M', 6}, {'G', 9}, {'m', -3}, {'u', -6}};

/* The length of the signed decimal that starts `text`, without its exponent; 0 if there is none. */
static int mantissa_length(const char *text)
{
    size_t sign = *text == '-' || *text == '+';
    size_t whole = strspn(text + sign, DIGITS);
    size_t point = text[sign + whole] == '.';
    size_t fraction = point ? strspn(text + sign + whole + 1, DIGITS) : 0;
    size_t length = sign + whole + point + fraction;
    return whole + fraction > 0 && length <= LONGEST_MANTISSA ? (int)length : 0;
}

static long take_exponent(const char **text)
{
    const char *at = *text;
    if ((*at != 'e' && *at != 'E') || !strspn(at + 1 + (at[1] == '-' || at[1] == '+'), DIGITS))
        return 0;
    char *end;
    long exponent = strtol(at + 1, &end, 10);
    *text = end;
    return clamp64(exponent, -9999, 9999);
}

int quantity_parse(const char *text, const char *unit, double *value, struct error *error)
{
    int length = mantissa_length(text);
    const char *rest = text + length;
    long exponent = take_exponent(&rest);
    rest += *rest == ' ';
    for (size_t i = 0; i < ARRAY_LENGTH(prefixes); i++) {
        if (*rest == prefixes[i].letter) {
            exponent += prefixes[i].exponent;
            rest++;
            break;
        }
    }
    /* A bare n is no prefix, since 2n in a formula is a slip for 2*n. */
    if (length && strcmp(unit, "s") == 0 && strcmp(rest, "ns") == 0 && !isalpha((unsigned char)rest[-1])) {
        exponent -= 9;
        rest++;
    }
    if (!length || (*rest && strcmp(rest, unit) != 0))
        return error_set(error, -EINVAL, "'%.40s' is not a number such as 12, 0.5%s or %s%s", text, unit,
                         strcmp(unit, "s") == 0 ? "20m" : "2.4M", unit);

    /* Scaling after the conversion would round twice. */
    char plain[LONGEST_MANTISSA + 32];
    snprintf(plain, sizeof plain, "%.*se%ld", length, text, exponent);
    *value = strtod(plain, NULL);
    return isfinite(*value) ? 0 : error_set(error, -EINVAL, "'%.40s' is too large", text);
}

int quantity_parse_whole(const char *text, int64_t low, int64_t high, int64_t *value, struct error *error)
{
    double number;
    if (quantity_parse(text, "", &number, error) < 0 || number < (double)low || number > (double)high ||
        number != (double)(int64_t)number)
        return error_set(error, -EINVAL, "'%.40s' is not a whole number from %" PRId64 " to %" PRId64, text,
                         low, high);
    *value = (int64_t)number;
    return 0;
}

int quantity_parse_bytes(const char *text, int64_t *bytes, struct error *error)
{
    static const struct {
        const char *name;
        double bytes;
    } units[] = {{"", 1},         {"B", 1},        {"kB", 1e3},     {"MB", 1e6},    {"GB", 1e9},
                 {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40}};
    int length = mantissa_length(text);
    const char *unit = text + length + (text[length] == ' ');
    for (size_t i = 0; length && i < ARRAY_LENGTH(units); i++) {
        double number = strtod(text, NULL) * units[i].bytes;
        if (strcmp(unit, units[i].name) == 0 && number >= 0 && number <= 0x1p60) {
            *bytes = (int64_t)number;
            return 0;
        }
    }
    return error_set(error, -EINVAL, "'%.40s' is not a size such as 4096, 16MiB or 2GiB", text);
}

struct quantity_text quantity_text(double value, const char *unit)
{
    static const char *const names[] = {"n", "u", "m", "", "k", "M", "G"};
    size_t at = 3;
    for (; fabs(value) >= 1000 && at + 1 < ARRAY_LENGTH(names); at++)
        value /= 1000;
    for (; value != 0 && fabs(value) < 1 && at > 0; at--)
        value *= 1000;
    struct quantity_text result;
    snprintf(result.text, sizeof result.text, "%.6g %s%s", value, names[at], unit);
    return result;
}

struct quantity_text quantity_bytes_text(int64_t bytes)
{
    static const char *const names[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double value = (double)bytes;
    size_t at = 0;
    for (; value >= 1024 && at + 1 < ARRAY_LENGTH(names); at++)
        value /= 1024;
    struct quantity_text result;
    snprintf(result.text, sizeof result.text, "%.4g %s", value, names[at]);
    return result;
}
