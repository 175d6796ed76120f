/* Numbers as engineers write them: -250k, 2.4MHz, 75us, 16MiB. */
#pragma once

#include "base/error.h"

/* A finite decimal, then perhaps one of k M G m u, then perhaps `unit` ("Hz", "s" or ""), or "ns". The result
 * is the double nearest to what was written: 123.4k is exactly 123400. */
int quantity_parse(const char *text, const char *unit, double *value, struct error *error);

/* The same, for a whole number in [low, high]. */
int quantity_parse_whole(const char *text, int64_t low, int64_t high, int64_t *value, struct error *error);

/* A count of bytes, with an optional B, kB, MB, GB, KiB, MiB, GiB or TiB. */
int quantity_parse_bytes(const char *text, int64_t *bytes, struct error *error);

/* Returned by value so that a call can stand in an argument list: `quantity_text(rate, "Hz").text`. */
struct quantity_text {
    char text[40];
};

struct quantity_text quantity_text(double value, const char *unit);
struct quantity_text quantity_bytes_text(int64_t bytes);
