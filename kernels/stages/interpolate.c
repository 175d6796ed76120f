#include "kernels/stages/interpolate.h"

#include "kernels/design/polynomial.h"
#include "kernels/graph/program.h"

#define MOST_ERROR 2e-5 /* for a tone within the transition. Over the pass band, it is a tenth of that */

int64_t interpolate_most_term(struct kaiser_sinc filter)
{
    return (int64_t)fmax(1, 0x1p59 / (filter.half_length + 2));
}

/* 0 if no polynomial will do. */
static int count_terms(struct kaiser_sinc filter)
{
    double radians = 2 * M_PI * filter.cutoff + filter.beta / 2 / filter.half_length;
    for (int terms = 2; terms <= POLYNOMIAL_MOST_TERMS; terms++)
        if (polynomial_error(radians, terms) <= MOST_ERROR)
            return (int)min64(terms + (radians < 1), POLYNOMIAL_MOST_TERMS); /* a tone may well lie so low */
    return 0;
}

static void fill_table(struct program *program, const struct interpolate *shape, struct kaiser_sinc filter,
                       float *table)
{
    double area = kaiser_sinc_area(filter);
    for (int tap = 0; tap < shape->taps && program_check_cancelled(program) == 0; tap++) {
        double terms[POLYNOMIAL_MOST_TERMS], middle = (shape->taps - 1) / 2.0 - tap;
        for (int i = 0; i < shape->terms; i++)
            terms[i] = kaiser_sinc_at(filter, middle + polynomial_node(i, shape->terms)) / area;
        polynomial_fit(terms, shape->terms);
        for (int i = 0; i < shape->terms; i++)
            table[i * shape->taps + tap] = (float)terms[i];
    }
}

static void set_step(struct interpolate *shape, int64_t step, int64_t per)
{
    uint128 rest = (uint128)(step % per) << 64, finer_rest = rest % (uint64_t)per << 64;
    shape->whole = (uint64_t)(step / per);
    shape->high = (uint64_t)(rest / (uint64_t)per);
    shape->low = (uint64_t)((finer_rest + (uint64_t)per - 1) / (uint64_t)per);
}

int interpolate_append(struct program *program, struct kaiser_sinc filter, int64_t step, int64_t per,
                       int64_t lead)
{
    if (2 * filter.half_length > MOST_INTERPOLATED_TAPS)
        return error_set(
            program->error, -E2BIG,
            "its filter of %.0f items is past the limit of %d; widen the transition, or decimate first",
            2 * filter.half_length, MOST_INTERPOLATED_TAPS);
    int64_t side = (int64_t)ceil(filter.half_length);
    struct interpolate shape = {.lead = lead,
                                .taps = (int)(2 * side),
                                .terms = count_terms(filter),
                                .rim = (float)(filter.half_length - (double)(side - 1))};
    if (shape.terms == 0)
        return error_set(program->error, -EINVAL,
                         "at this ratio, the filter's band must end below the input's rate");
    set_step(&shape, step, per);
    struct reach reach = {.step = step,
                          .per = per,
                          .first = (lead - side + 1) * per,
                          .last = (lead + side) * per,
                          .grid = 1,
                          .bias = step - 1};
    struct stage *stage = program_append(program, STAGE_INTERPOLATE, reach, program->item.cells,
                                         program->item.format.is_complex);
    int64_t floats = (int64_t)shape.terms * shape.taps + INTERPOLATE_PADDING;
    float *table = stage ? program_table(program, floats, &shape.table) : NULL;
    if (!table)
        return program->error->code;
    if (!program_is_draft(program))
        fill_table(program, &shape, filter, table);
    *(struct interpolate *)stage->parameters = shape;
    stage->flops = 40 + 2.0 * shape.taps * (shape.terms + format_parts(stage->in.format));
    stage_note(stage, "%d taps, each a polynomial of %d terms", shape.taps, shape.terms);
    return program_check_cancelled(program);
}
