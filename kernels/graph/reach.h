/* Which input an output depends on. Every stage's answer is the same six numbers, so sharding, streaming
 * and look-ahead are written once and know nothing about filters or transforms. */
#pragma once

#include "base/util.h"

/* Indices and lengths stay below this. A length equal to it is one that is not known yet. */
#define ENDLESS ((int64_t)1 << 62)

/* The items [first, end). */
struct range {
    int64_t first, end;
};

/* Output m reads the inputs from floor((m*step + first) / per) to floor((m*step + last) / per). Outputs
 * are computed in whole blocks of `grid`, counted from index 0, so one of them reads what its block reads.
 * N inputs give floor((N*per + bias) / step) outputs. */
struct reach {
    int64_t step, per;
    int64_t first, last;
    int64_t grid;
    int64_t bias;
};

PORTABLE int64_t range_count(struct range range)
{
    return range.end - range.first;
}

/* The part of `range` inside [0, length). */
struct range range_clip(struct range range, int64_t length);

/* The least range that holds both. An empty one holds nothing, wherever it lies. */
struct range range_hull(struct range a, struct range b);

/* Output m reads input m. */
struct reach reach_identity(void);

/* Whether its one output reads the whole record. */
static inline bool reach_is_whole(const struct reach *reach)
{
    return reach->step == ENDLESS;
}

int64_t reach_length(const struct reach *reach, int64_t input_length);

/* The input that `output` reads, which may lie outside the signal. */
struct range reach_input(const struct reach *reach, struct range output);

/* How many outputs are settled by the first `inputs` items, whatever follows them. */
int64_t reach_settled(const struct reach *reach, int64_t inputs);

/* The most input that `outputs` consecutive outputs read, wherever they start. */
int64_t reach_span(const struct reach *reach, int64_t outputs);
