#include "client/cli/common/utc.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#define DAY_S 86400
#define LAST_YEAR 2200
#define LAST_NS ((LAST_YEAR + 1 - 1970) * 365.25L * DAY_S * SECOND_NS)

static int64_t within_limits(long double ns)
{
    return ns > 0 && ns < LAST_NS ? llroundl(ns) : 0;
}

int64_t utc_from_date(int year, int month, int day, int hour, int minute, int second)
{
    struct tm date = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    if (year < 1970 || year > LAST_YEAR || hour > 23 || minute > 59 || second > 60)
        return 0;
    int64_t midnight_s = timegm(&date);
    /* timegm() has turned a day that does not exist into one that does. */
    if (date.tm_mon != month - 1 || date.tm_mday != day)
        return 0;
    return (midnight_s + hour * 3600 + minute * 60 + second) * SECOND_NS;
}

int64_t utc_from_mjd(int64_t day, long double seconds)
{
    return within_limits(((long double)day - UTC_MJD_OF_1970) * DAY_S * SECOND_NS + seconds * SECOND_NS);
}

/* Moves `text` past the decimals. */
static int64_t take_fraction_ns(const char **text)
{
    int64_t ns = 0, digit_ns = SECOND_NS / 10;
    if (**text != '.' || !isdigit((unsigned char)(*text)[1]))
        return 0;
    for (++*text; isdigit((unsigned char)**text); ++*text, digit_ns /= 10)
        ns += (**text - '0') * digit_ns;
    return ns;
}

int64_t utc_parse(const char *text)
{
    struct tm fields = {0}, zone = {0};
    const char *rest = strptime(text, "%Y-%m-%d", &fields);
    if (!rest || !*rest || !strchr("Tt -", *rest) || !(rest = strptime(rest + 1, "%H:%M", &fields)))
        return 0;
    int64_t fraction_ns = 0;
    if (*rest == ':') {
        if (!(rest = strptime(rest, ":%S", &fields)))
            return 0;
        fraction_ns = take_fraction_ns(&rest);
    }
    if (*rest && strcmp(rest, "z") != 0 && (!(rest = strptime(rest, "%z", &zone)) || *rest))
        return 0;
    int64_t whole_ns = utc_from_date(fields.tm_year + 1900, fields.tm_mon + 1, fields.tm_mday, fields.tm_hour,
                                     fields.tm_min, fields.tm_sec);
    return whole_ns ? max64(0, whole_ns + fraction_ns - zone.tm_gmtoff * SECOND_NS) : 0;
}

int64_t utc_after(int64_t utc_ns, long double seconds)
{
    return utc_ns ? within_limits((long double)utc_ns + seconds * SECOND_NS) : 0;
}

double utc_mjd(int64_t utc_ns)
{
    return (double)(UTC_MJD_OF_1970 + (long double)utc_ns / SECOND_NS / DAY_S);
}

struct utc_text utc_text(int64_t utc_ns)
{
    struct utc_text result;
    struct tm fields;
    int fraction = (int)(utc_ns % SECOND_NS), decimals = 9;
    for (; decimals && fraction % 1000 == 0; decimals -= 3)
        fraction /= 1000;
    gmtime_r(&(time_t){utc_ns / SECOND_NS}, &fields);
    size_t used = strftime(result.text, sizeof result.text, "%Y-%m-%dT%H:%M:%S", &fields);
    snprintf(result.text + used, sizeof result.text - used, "%s%.*dZ", decimals ? "." : "", decimals,
             fraction);
    return result;
}
