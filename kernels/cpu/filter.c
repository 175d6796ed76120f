#include "kernels/cpu/filter.h"

#define TERMS_IN_FLOAT32 2048 /* longer sums continue in float64 */
#define MOST_VECTORS 8        /* of sums under way at once: enough to hide the delay of an addition */

/* ---- A vector holds neighbouring outputs, which have the same taps ---- */

INLINED void sum_vectors(const float *taps, int terms, const float *x, int64_t stride, int vectors,
                         float *out)
{
    float8 sums[MOST_VECTORS] = {0};
    for (int k = 0; k < terms; k++, x += stride)
        for (int j = 0; j < vectors; j++)
            sums[j] += taps[k] * FLOATS_AT(x + j * VECTOR_FLOATS);
    for (int j = 0; j < vectors; j++)
        FLOATS_AT(out + j * VECTOR_FLOATS) = sums[j];
}

CPU_VECTORIZED static void sum_across(const float *taps, int terms, const float *x, int64_t stride,
                                      int64_t count, float *out)
{
    int64_t i = 0;
    for (; i + MOST_VECTORS * VECTOR_FLOATS <= count; i += MOST_VECTORS * VECTOR_FLOATS)
        sum_vectors(taps, terms, x + i, stride, MOST_VECTORS, out + i);
    for (; i + 2 * VECTOR_FLOATS <= count; i += 2 * VECTOR_FLOATS)
        sum_vectors(taps, terms, x + i, stride, 2, out + i);
    /* The last few are done with some that have been done already. */
    if (i < count && count >= 2 * VECTOR_FLOATS) {
        i = count - 2 * VECTOR_FLOATS;
        sum_vectors(taps, terms, x + i, stride, 2, out + i);
        return;
    }
    for (; i < count; i++) {
        float sum = 0;
        for (int k = 0; k < terms; k++)
            sum += taps[k] * x[i + k * stride];
        out[i] = sum;
    }
}

void filter_across(const float *taps, int terms, const float *x, int64_t stride, int64_t count, float *out)
{
    sum_across(taps, terms, x, stride, count, out);
}

/* ---- A vector holds neighbouring terms of one output ---- */

/* The terms of an output are taps[k] * x[k], for k from `skipped` to `length`. Those of the output `up`
 * further on have the same taps, and start at x + down. */
struct terms {
    const float *taps, *x;
    int skipped; /* 0 or 1: see polyphase_taps_in_row() */
    int length;
    int64_t up, down;
};

/* A vector of the terms of the `j`th of those outputs, from `k` on. */
#define PRODUCTS(terms, j, k)                                                                                \
    (FLOATS_AT((terms).taps + (k)) * FLOATS_AT((terms).x + (j) * (terms).down + (k)))

/* Neighbouring pairs of elements, added: a01 a23 b01 b23 a45 a67 b45 b67. */
#define ADD_PAIRS(a, b)                                                                                      \
    (FLOATS_PICK(a, b, 0, 2, 8, 10, 4, 6, 12, 14) + FLOATS_PICK(a, b, 1, 3, 9, 11, 5, 7, 13, 15))

/* Element j of the total is the sum of the elements of sums[j], added in the same order for any j. */
INLINED void add_elements(const float8 *sums, float8 *total)
{
    float8 a = ADD_PAIRS(sums[0], sums[1]), b = ADD_PAIRS(sums[2], sums[3]);
    float8 c = ADD_PAIRS(sums[4], sums[5]), d = ADD_PAIRS(sums[6], sums[7]);
    float8 low = ADD_PAIRS(a, b), high = ADD_PAIRS(c, d);
    *total = LOW_HALVES(low, high) + HIGH_HALVES(low, high);
}

/* Sums the terms from `first` to `end`, at least a vector of them, for up to eight outputs. So each tap is
 * loaded once for all of those. A product that is not wanted is masked off, since it may be NaN. */
INLINED void sum_terms(struct terms terms, int first, int end, int outputs, float8 *total)
{
    const mask8 places = {0, 1, 2, 3, 4, 5, 6, 7};
    float8 sums[VECTOR_FLOATS] = {0};
    int64_t k = first;
    mask8 wanted = places >= terms.skipped - first;
    for (int j = 0; j < outputs; j++)
        sums[j] = (float8)(wanted & (mask8)PRODUCTS(terms, j, k));
    for (k += VECTOR_FLOATS; k + VECTOR_FLOATS <= end; k += VECTOR_FLOATS)
        for (int j = 0; j < outputs; j++)
            sums[j] += PRODUCTS(terms, j, k);
    /* The last few terms are in a vector that reaches back over some that have been counted. */
    if (k < end) {
        wanted = places >= (int)k + VECTOR_FLOATS - end;
        for (int j = 0; j < outputs; j++)
            sums[j] += (float8)(wanted & (mask8)PRODUCTS(terms, j, end - VECTOR_FLOATS));
    }
    add_elements(sums, total);
}

/* For a long sum. The first block also takes what is left over from whole ones. */
INLINED void sum_blocks_of_terms(struct terms terms, int outputs, float8 *total)
{
    double totals[VECTOR_FLOATS] = {0};
    int end = TERMS_IN_FLOAT32 + terms.length % TERMS_IN_FLOAT32;
    for (int first = 0; first < terms.length; first = end, end += TERMS_IN_FLOAT32) {
        sum_terms(terms, first, end, outputs, total);
        for (int j = 0; j < outputs; j++)
            totals[j] += (*total)[j];
    }
    for (int j = 0; j < outputs; j++)
        (*total)[j] = (float)totals[j];
}

/* Gives outputs that are `up` apart. */
INLINED void filter_outputs(struct terms terms, int outputs, float *out)
{
    float8 total = {0};
    if (terms.length < VECTOR_FLOATS) {
        for (int j = 0; j < outputs; j++) {
            float sum = 0;
            for (int k = terms.skipped; k < terms.length; k++)
                sum += terms.taps[k] * terms.x[j * terms.down + k];
            out[j * terms.up] = sum;
        }
        return;
    }
    if (terms.length <= TERMS_IN_FLOAT32)
        sum_terms(terms, 0, terms.length, outputs, &total);
    else
        sum_blocks_of_terms(terms, outputs, &total);
    if (outputs == VECTOR_FLOATS && terms.up == 1)
        FLOATS_AT(out) = total;
    else
        for (int j = 0; j < outputs; j++)
            out[j * terms.up] = total[j];
}

/* The rows repeat after `up` outputs. So it takes eight such periods at a time, and the rest one by one. */
CPU_VECTORIZED static void filter_along(const struct stage *stage, const float *rows, int row, const float *x,
                                        int64_t count, float *out)
{
    struct polyphase filter = *polyphase_of(stage);
    int up = (int)stage->reach.per, down = (int)stage->reach.step, whole = down / up, rest = down % up;
    struct terms terms = {.length = filter.row_length, .up = up, .down = down};
    for (int64_t done = 0; done < count;) {
        bool takes_eight = count - done >= VECTOR_FLOATS * terms.up;
        for (int64_t end = takes_eight ? done + up : count; done < end; done++) {
            terms.taps = rows + (int64_t)row * terms.length;
            terms.x = x;
            terms.skipped = terms.length - polyphase_taps_in_row(filter, up, row);
            if (takes_eight)
                filter_outputs(terms, VECTOR_FLOATS, out + done);
            else
                filter_outputs(terms, 1, out + done);
            row += rest;
            x += whole + (row >= up);
            row -= row >= up ? up : 0;
        }
        if (takes_eight) {
            done += (VECTOR_FLOATS - 1) * terms.up;
            x += (VECTOR_FLOATS - 1) * terms.down;
        }
    }
}

void filter_signal(const struct stage *stage, const float *rows, int row, const float *x, int64_t count,
                   float *out)
{
    int length = polyphase_of(stage)->row_length;
    if (stage->reach.per == 1 && stage->reach.step == 1 && length <= FILTER_MOST_TERMS_ACROSS)
        sum_across(rows, length, x, 1, count, out);
    else
        filter_along(stage, rows, row, x, count, out);
}
