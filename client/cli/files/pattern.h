/* Names for a row of files, each with a number in place of the pattern's {}. */
#pragma once

#include "base/error.h"

#define PATTERN_MARK "{}"

/* Fills `paths` with a name for each of `numbers`, for the caller to free in any case. Numbers are rounded to
 * the fewest decimals that keep them apart, and have no exponent and no zeros at the end of a fraction. Only
 * a {} from byte `from` of the pattern on is replaced. Fails if two names would be the same. */
int pattern_fill(const char *pattern, size_t from, const double *numbers, int64_t count, char **paths,
                 struct error *error);
