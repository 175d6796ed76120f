/* Times of day, as nanoseconds since 1970 with no leap seconds. 0 stands for a time that is not known. */
#pragma once

#include "base/clock.h"
#include "base/util.h"

#define UTC_MJD_OF_1970 40587

/* These give 0 for what is no time from 1970 to 2200. */

int64_t utc_from_date(int year, int month, int day, int hour, int minute, int second);
int64_t utc_from_mjd(int64_t day, long double seconds);

/* 2026-01-31T12:30:00, perhaps with a fraction, and with Z or an offset such as +01:00. With neither it is
 * UTC. The seconds may be left out, and a space or '-' may stand for the T. */
int64_t utc_parse(const char *text);

/* A time that is not known stays so. */
int64_t utc_after(int64_t utc_ns, long double seconds);

/* The modified Julian date, in days. */
double utc_mjd(int64_t utc_ns);

struct utc_text {
    char text[48];
};

/* As SigMF writes it, with the decimals that it needs, in threes. */
struct utc_text utc_text(int64_t utc_ns);
