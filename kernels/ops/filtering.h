/* What the filtering operators share. */
#pragma once

#include "kernels/design/passband.h"
#include "kernels/lowering/op.h"
#include "kernels/stages/routing.h"

#define FILTER_TYPES "lowpass|highpass|bandpass|bandstop"
#define EDGE_PARAM                                                                                           \
    {                                                                                                        \
        "edge", "zero|hold", "zero", "what the input goes on as: zeros, or its first and last item"          \
    }

/* SciPy's filter for resampling. */
#define ANTIALIAS_BETA 5
#define ANTIALIAS_SIDE 10    /* items at the lower rate, on each side of its centre */
#define ANTIALIAS_WIDTH 0.32 /* of its transition, over its cutoff */

/* Filters of one length, one after another, and the cells that each serves. */
struct filter_table {
    struct coefficients taps;
    int64_t length;
    struct routing routing;
};

/* Appends y[m] = sum_n taps[m*down + offset - n*up] x[n], by whichever method is cheaper, and with the
 * argument edge. */
int filtering_append(struct lowering *lowering, const struct coefficients *taps, int64_t up, int64_t down,
                     int64_t offset);

/* The same for each row of a table, with no change of rate. */
int filtering_append_table(struct lowering *lowering, const struct filter_table *table, int64_t offset);

/* Gives the current stage the argument edge. */
int filtering_apply_edge(struct lowering *lowering);

/* Reads the argument `key`, and per. A list or a single column is one filter. Rows serve the axis that per
 * names, and without it add one called `axis_name`. */
int filtering_read_table(struct lowering *lowering, const char *key, const char *axis_name,
                         struct filter_table *table);

/* Reads the argument per, whose axis must have an index for each of `rows` things, each a `noun`. */
int filtering_route_per(struct lowering *lowering, int64_t rows, const char *noun, struct routing *routing);

/* These two read the arguments type and cutoff, the latter for `up` times the signal's rate. */
int filtering_read_type(struct lowering *lowering, enum filter_type *type);
int filtering_read_passband(struct lowering *lowering, enum filter_type type, double up,
                            struct passband *band);

int filtering_read_attenuation(struct lowering *lowering, double *attenuation_db);

/* Room for `count` taps, or an error that ends with `advice`. */
int filtering_allocate(struct lowering *lowering, double count, const char *advice,
                       struct coefficients *taps);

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
