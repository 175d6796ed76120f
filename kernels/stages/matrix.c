#include "kernels/stages/matrix.h"

#include <complex.h>

#include "kernels/graph/program.h"

#define MOST_INPUTS (1 << 17) /* past this, the sum of the runs would lose precision too */
#define TERM_FLOPS 8

/* Returns the number of terms in a column's outputs. */
static int64_t find_spans(const struct mixing *mixing, const double complex *weights, struct mix_span *spans)
{
    int64_t terms = 0, row = (int64_t)mixing->in.length * mixing->sets;
    for (int first = 0; first < mixing->outputs; first += MATRIX_TILE, spans++) {
        int64_t rows = min64(MATRIX_TILE, mixing->outputs - first);
        struct range used = {row, 0};
        for (int64_t b = first; b < first + rows; b++)
            for (int64_t i = 0; i < row; i++)
                if (weights[b * row + i] != 0)
                    used = (struct range){min64(used.first, i), max64(used.end, i + 1)};
        if (used.end > 0)
            *spans =
                (struct mix_span){(int)(used.first / mixing->sets), (int)divide_up(used.end, mixing->sets)};
        terms += rows * (spans->end - spans->first);
    }
    return terms;
}

/* As [input][output][set], so that neighbouring threads read neighbouring weights. */
static void store_weights(const struct mixing *mixing, const double complex *weights, float *table)
{
    for (int64_t a = 0; a < mixing->in.length; a++) {
        for (int64_t b = 0; b < mixing->outputs; b++) {
            const double complex *sets = weights + (b * mixing->in.length + a) * mixing->sets;
            for (int k = 0; k < mixing->sets; k++) {
                *table++ = (float)creal(sets[k]);
                if (mixing->complex_weights)
                    *table++ = (float)cimag(sets[k]);
            }
        }
    }
}

int mix_append(struct program *program, struct mixing mixing, const struct coefficients *weights)
{
    if (mixing.in.length > MOST_INPUTS)
        return error_set(program->error, -E2BIG, "an axis of %d values is past the limit of %d for mixing",
                         mixing.in.length, MOST_INPUTS);
    mixing.complex_weights = weights->is_complex;
    struct stage *stage = program_append(program, STAGE_MIX, reach_identity(),
                                         program->item.cells / mixing.in.length * mixing.outputs,
                                         program->item.format.is_complex || weights->is_complex);
    float *table =
        stage ? program_table(program, weights->count * (weights->is_complex ? 2 : 1), &mixing.weights)
              : NULL;
    if (!table)
        return program->error->code;
    store_weights(&mixing, weights->values, table);

    int64_t span_floats =
        divide_up(mixing.outputs, MATRIX_TILE) * (int64_t)(sizeof(struct mix_span) / sizeof(float));
    struct mix_span *spans = (struct mix_span *)program_table(program, span_floats, &mixing.spans);
    if (!spans)
        return program->error->code;
    int64_t terms = find_spans(&mixing, weights->values, spans);
    int real_products = format_parts(stage->in.format) * (weights->is_complex ? 2 : 1);
    mixing.density = (double)terms / ((double)mixing.outputs * mixing.in.length);
    stage->flops = TERM_FLOPS + 2.0 * real_products * (double)terms / mixing.outputs;
    *(struct mixing *)stage->parameters = mixing;
    stage_note(stage, "a matrix of %d by %d", mixing.outputs, mixing.in.length);
    return 0;
}

int covariance_append(struct program *program, struct columns columns)
{
    struct stage *stage =
        program_append(program, STAGE_COVARIANCE, reach_identity(), program->item.cells * columns.length,
                       program->item.format.is_complex);
    if (!stage)
        return program->error->code;
    *(struct columns *)stage->parameters = columns;
    stage->flops = TERM_FLOPS;
    return 0;
}

/* With eight rows for each cell of a column, the sums are an eighth of the size of their input. Longer sums
 * would save little more, and leave fewer threads. */
int64_t covariance_most_rows(const struct stage *stage)
{
    if (stage->kind != STAGE_COVARIANCE || covariance_sums(stage))
        return 1;
    return min64(8 * (int64_t)covariance_of(stage)->length, MATRIX_RUN);
}

void covariance_sum_rows(struct stage *stage, struct reach reach)
{
    int rows = (int)divide_up(reach.step, reach.per);
    stage->reach = reach;
    stage->flops = TERM_FLOPS * rows;
    stage_note(stage, "products summed as they are formed, %d at a time", rows);
}
