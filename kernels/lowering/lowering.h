/* What an operator works with as it lowers itself to stages: its arguments, the signal so far, and the
 * program to append to. Every function returns 0 or sets the error and returns its code.
 *
 * An argument that was not written takes the default in the operator's table. Where the table has none,
 * reading it is an error, so ask arg_given() first if it is optional. */
#pragma once

#include <stdio.h>

#include "kernels/graph/program.h"
#include "kernels/lowering/listing.h"
#include "kernels/lowering/names.h"
#include "syntax/arrays.h"

struct op;
struct oscillator;

struct lowering {
    const struct plan_request *request;
    const struct names *names;
    const struct op *op;
    const struct clause *clause;
    struct signal signal;   /* what the program's current stage gives */
    int made_axis;          /* the one that the operator made, which name= then names; or -1 */
    struct ratio made_rate; /* set by an operator whose stages may only come very near its rate; or 0 */
    struct program program;
    struct listing *listing;
    FILE *warnings;
    struct error *error;
};

#define lowering_fail(lowering, ...) error_set((lowering)->error, -EINVAL, __VA_ARGS__)

static inline bool lowering_is_complex(const struct lowering *lowering)
{
    return lowering->program.item.format.is_complex;
}

/* Adds a warning to the plan, which says what operator it is about. */
void lowering_warn(struct lowering *lowering, const char *format, ...) PRINTF_LIKE(2, 3);

/* Fails if no rate is known. */
int lowering_rate(struct lowering *lowering, double *rate_hz);

/* Fails if the signal is complex, saying that such values have no `what`. */
int lowering_need_real(struct lowering *lowering, const char *what);

/* `hz` as an exact multiple of the signal's rate. */
int lowering_fraction_of_rate(struct lowering *lowering, double hz, struct ratio *fraction);

/* Fails if the values' unit is not known, saying that it is needed to tell `what`. */
int lowering_need_unit(struct lowering *lowering, const char *what);

/* One that turns at `hz`, at a rate of `rate`. */
int lowering_oscillator(struct lowering *lowering, struct ratio hz, struct ratio rate,
                        struct oscillator *oscillator);

/* The exact fraction that a typed number stands for. */
int lowering_exact(struct lowering *lowering, double value, const char *unit, struct ratio *exact);

/* Adds a last axis, as the one that the operator made. */
int lowering_add_axis(struct lowering *lowering, struct axis axis);

/* The same, for an axis whose coordinates are the real parts of `values`. */
int lowering_add_listed_axis(struct lowering *lowering, const char *name, enum axis_unit unit,
                             const struct coefficients *values);

/* These two cut an axis down to some of its indices, which keep their coordinates. */
int lowering_slice_axis(struct lowering *lowering, struct axis *axis, struct range kept);
int lowering_pick_from_axis(struct lowering *lowering, struct axis *axis, const int32_t *kept, int64_t count);

bool arg_given(const struct lowering *lowering, const char *key);

/* Fails if `key` was written, since it has no meaning together with `other`. */
int arg_refuse_with(struct lowering *lowering, const char *key, const char *other);

int arg_text(struct lowering *lowering, const char *key, const char **value);
int arg_flag(struct lowering *lowering, const char *key, bool *value);

/* The index of the argument in `choices`, which ends with NULL. */
int arg_choice(struct lowering *lowering, const char *key, const char *const *choices, int *index);

/* `unit` is "Hz", "s" or "". */
int arg_number(struct lowering *lowering, const char *key, const char *unit, double *value);
int arg_positive(struct lowering *lowering, const char *key, const char *unit, double *value);

int arg_whole(struct lowering *lowering, const char *key, int64_t least, int64_t most, int64_t *value);

/* From 1 to `most`. */
int arg_count(struct lowering *lowering, const char *key, int64_t most, int64_t *value);

/* The same, but `otherwise` if it was not written. */
int arg_count_or(struct lowering *lowering, const char *key, int64_t most, int64_t otherwise, int64_t *value);

/* Whether it, or any value of its list or range, was written with this unit. */
bool arg_has_unit(const struct lowering *lowering, const char *key, const char *unit);

/* For a list or range in which a unit changes what a number means: all but a plain 0 must have the unit. */
int arg_need_unit(struct lowering *lowering, const char *key, const char *unit);

/* A count along time, from `least` to `most`, of things that are `items` apart. It may be written as a
 * duration, which is rounded to the nearest count. */
int arg_span(struct lowering *lowering, const char *key, double items, int64_t least, int64_t most,
             int64_t *value);

/* A plain number as it is, or one in dB as that many decibels of power, or else of amplitude. */
int arg_level(struct lowering *lowering, const char *key, bool is_power, double *value);

/* Whether it was written as a list, a range or an array, even of one value. */
bool arg_is_list(const struct lowering *lowering, const char *key);

/* A list `1,2-3j`, a range `0:10:2` or an array `@name`, of 1 to `most` values. The caller may change them.
 */
int arg_values(struct lowering *lowering, const char *key, const char *unit, int64_t most,
               struct coefficients *values);

struct shape {
    int rank;
    int64_t lengths[4];
};

/* The same, but an array may have any shape, and keeps it. A list or a range has rank 1. */
int arg_array(struct lowering *lowering, const char *key, const char *unit, int64_t most,
              struct coefficients *values, struct shape *shape);

/* What the chain calls @name, which may hold NaN and infinity. */
int lowering_named_array(struct lowering *lowering, struct excerpt name, int64_t most,
                         struct coefficients *values, struct shape *shape);

/* The index of the axis that `key` names, or gives the position of; of the last axis if it was not written.
 */
int arg_axis(struct lowering *lowering, const char *key, int *index);

/* The indices of the different axes, up to `most`, that `key` lists. If it was not written, they are the last
 * `*count` axes, or as many as there are. */
int arg_axes(struct lowering *lowering, const char *key, int most, int *indices, int *count);
