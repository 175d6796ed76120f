/* Matrix products along one axis of an item, as two kinds of stage. An item is [outer][axis][inner]; a
 * *column* is its cells along the axis, and columns count through outer and then inner.
 *
 *     mix          y[m][b] = sum_a w[a][b][k] x[m][a]         k is the column's index on another axis, or 0
 *     covariance   y[m][i][j] = sum_n x[n][i] conj(x[n][j])   n runs over the rows of output m
 *
 * A covariance has one row for each output, until a pass makes it the first partial stage of a sum
 * (reduce.h). Terms are added in ascending order, in runs of at most MATRIX_RUN that keep float32's error
 * small. */
#pragma once

#include "kernels/graph/stage.h"

#define MATRIX_TILE 4
#define MATRIX_RUN 256
#define MOST_MIX_WEIGHTS ((int64_t)1 << 24)

struct columns {
    int length, inner;
};

/* The inputs outside which all the weights of MATRIX_TILE consecutive outputs are zero. */
struct mix_span {
    int first, end;
};

struct mixing {
    struct columns in;
    int outputs;
    int sets, set_stride; /* of weights; column c takes set c / set_stride % sets */
    /* Filled by mix_append: */
    bool complex_weights;
    double density;         /* the share of the weights that lie within the spans */
    int64_t weights, spans; /* offsets of tables */
};

struct program;
struct coefficients;

/* `weights` is [output][input][set]. */
int mix_append(struct program *program, struct mixing mixing, const struct coefficients *weights);

int covariance_append(struct program *program, struct columns columns);

/* The most rows that are worth summing in this stage: 1, unless it is a covariance that sums none yet. */
int64_t covariance_most_rows(const struct stage *stage);

/* Gives a covariance the reach of a partial stage. */
void covariance_sum_rows(struct stage *stage, struct reach reach);

static inline bool covariance_sums(const struct stage *stage)
{
    return stage->kind == STAGE_COVARIANCE && stage->reach.step > 1;
}

static inline const struct mixing *mixing_of(const struct stage *stage)
{
    return (const struct mixing *)stage->parameters;
}

static inline const struct columns *covariance_of(const struct stage *stage)
{
    return (const struct columns *)stage->parameters;
}

/* The first cell of a column, in an item whose axis has `length` cells. */
PORTABLE int column_start(int column, int length, int inner)
{
    return column / inner * length * inner + column % inner;
}

PORTABLE int mixing_set(const struct mixing *mixing, int column)
{
    return column / mixing->set_stride % mixing->sets;
}
