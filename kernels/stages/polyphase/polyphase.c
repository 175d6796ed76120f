#include "kernels/stages/polyphase/polyphase.h"

#include <complex.h>
#include <inttypes.h>

#include "kernels/stages/program.h"

static int fill_rows(struct program *program, const struct coefficients *taps, int64_t up, bool imaginary,
                     int64_t *offset)
{
    int64_t row_length = divide_up(taps->count, up);
    float *rows = program_table(program, up * row_length, offset);
    if (!rows)
        return program->error->code;
    for (int64_t k = 0; k < taps->count; k++)
        rows[k % up * row_length + row_length - 1 - k / up] =
            (float)(imaginary ? cimag(taps->values[k]) : creal(taps->values[k]));
    return 0;
}

static int fill_columns(struct program *program, const struct stage *stage, struct polyphase *filter)
{
    int64_t up = stage->reach.per;
    float *columns = program_table(program, up * filter->row_length, &filter->columns);
    if (!columns)
        return program->error->code;
    const float *rows = (const float *)(program->tables + filter->real_rows);
    for (int64_t m = 0; m < up; m++) {
        const float *row = rows + (int64_t)polyphase_start_of(&stage->reach, m).row * filter->row_length;
        for (int64_t k = 0; k < filter->row_length; k++)
            columns[k * up + m] = row[k];
    }
    return 0;
}

int polyphase_append(struct program *program, const struct coefficients *taps, int64_t up, int64_t down,
                     int64_t offset)
{
    struct reach reach = {.step = down,
                          .per = up,
                          .first = offset - taps->count + up,
                          .last = offset,
                          .grid = 1,
                          .bias = down - 1};
    struct stage *stage = program_append(program, STAGE_POLYPHASE, reach, program->item.cells,
                                         program->item.format.is_complex || taps->is_complex);
    if (!stage)
        return program->error->code;

    struct polyphase *filter = (struct polyphase *)stage->parameters;
    filter->taps = (int)taps->count;
    filter->row_length = (int)divide_up(taps->count, up);
    filter->complex_taps = taps->is_complex;
    stage->flops =
        20 + 2.0 * filter->row_length * format_parts(stage->in.format) * (taps->is_complex ? 2 : 1);
    stage_note(stage, "%" PRId64 " taps, direct", taps->count);
    if (fill_rows(program, taps, up, false, &filter->real_rows) < 0)
        return program->error->code;
    if (taps->is_complex)
        return fill_rows(program, taps, up, true, &filter->imaginary_rows);
    return up > 1 ? fill_columns(program, stage, filter) : 0;
}
