/* What the filtering operators share. */
#pragma once

#include "kernels/design/passband.h"
#include "kernels/lowering/op.h"
#include "kernels/stages/routing.h"

#define FILTER_TYPES "lowpass|highpass|bandpass|bandstop"

/* Filters of one length, one after another, and the cells that each serves. */
struct filter_table {
    struct coefficients taps;
    int64_t length;
    struct routing routing;
};

/* Appends y[m] = sum_n taps[m*down + offset - n*up] x[n], by whichever method is cheaper. */
int filtering_append(struct lowering *lowering, const struct coefficients *taps, int64_t up, int64_t down,
                     int64_t offset);

/* The same for each row of a table, with no change of rate. */
int filtering_append_table(struct lowering *lowering, const struct filter_table *table, int64_t offset);

/* Reads the argument `key`, and per. A list or a single column is one filter. Rows serve the axis that per
 * names, and without it add one called `axis_name`. */
int filtering_read_table(struct lowering *lowering, const char *key, const char *axis_name,
                         struct filter_table *table);

/* Reads the argument per, whose axis must have an index for each of `rows` things, each a `noun`. */
int filtering_route_per(struct lowering *lowering, int64_t rows, const char *noun, struct routing *routing);

/* These two read the arguments type and cutoff, the latter for `up` times the signal's rate. */
int filtering_read_type(struct lowering *lowering, enum filter_type *type);
int filtering_read_passband(struct lowering *lowering, enum filter_type type, int64_t up,
                            struct passband *band);

/* Designs a filter from the arguments cutoff, width and atten, for `up` times the signal's rate. */
int filtering_design(struct lowering *lowering, enum filter_type type, int64_t up, struct coefficients *taps);

/* Refuses those three, for which the argument taps leaves no room. */
int filtering_refuse_design(struct lowering *lowering);

/* SciPy's default for changing the rate by `factor`: firwin(count, 1/factor, window=('kaiser', 5)). */
int filtering_antialias(struct lowering *lowering, int64_t count, int64_t factor, struct coefficients *taps);

void filtering_reverse(struct coefficients *taps);
void filtering_scale(struct coefficients *taps, double factor);

/* The cutoff and transition of the default filter for resampling, with the attenuation of `atten`. */
int filtering_deepen_antialias(struct lowering *lowering, int64_t factor, struct coefficients *taps);
