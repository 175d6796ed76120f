#include "kernels/stages/polyphase.h"

#include <complex.h>
#include <inttypes.h>

#include "kernels/graph/program.h"

static int fill_rows(struct program *program, const struct polyphase *filter, const struct coefficients *taps,
                     int64_t up, bool imaginary, int64_t *offset)
{
    int64_t filter_floats = up * filter->row_length;
    float *rows = program_table(program, filter->routing.rows * filter_floats, offset);
    if (!rows)
        return program->error->code;
    for (const double complex *h = taps->values; h < taps->values + taps->count;
         h += filter->taps, rows += filter_floats)
        for (int64_t k = 0; k < filter->taps; k++)
            rows[(k % up + 1) * filter->row_length - 1 - k / up] =
                (float)(imaginary ? cimag(h[k]) : creal(h[k]));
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

static int set_filter(struct program *program, struct stage *stage, const struct coefficients *taps,
                      struct routing routing, int64_t up, int64_t down, int64_t offset)
{
    struct polyphase *filter = (struct polyphase *)stage->parameters;
    filter->routing = routing;
    filter->routing.fan_out = (int)(stage->out.cells / stage->in.cells);
    filter->taps = (int)(taps->count / routing.rows);
    stage->reach = (struct reach){.step = down,
                                  .per = up,
                                  .first = offset - filter->taps + up,
                                  .last = offset,
                                  .grid = 1,
                                  .bias = down - 1};
    filter->row_length = (int)divide_up(filter->taps, up);
    filter->complex_taps = taps->is_complex;
    stage->flops = 20 + 2.0 * filter->row_length * (polyphase_filters_complex(stage) ? 2 : 1) *
                            (taps->is_complex ? 2 : 1);
    if (fill_rows(program, filter, taps, up, false, &filter->real_rows) < 0)
        return program->error->code;
    if (taps->is_complex)
        return fill_rows(program, filter, taps, up, true, &filter->imaginary_rows);
    return up > 1 ? fill_columns(program, stage, filter) : 0;
}

struct oscillator *polyphase_append_bank(struct program *program, int64_t receivers)
{
    struct coefficients one = {.values = &(double complex){1}, .count = 1};
    struct stage *stage =
        program_append(program, STAGE_POLYPHASE, reach_identity(), program->item.cells * receivers, true);
    if (!stage || set_filter(program, stage, &one, routing_fan(1), 1, 1, 0) < 0)
        return NULL;
    struct polyphase *filter = (struct polyphase *)stage->parameters;
    filter->receivers = (int)receivers;
    filter->only_shifts = true;
    return (struct oscillator *)program_table(
        program, receivers * (int64_t)(sizeof(struct oscillator) / sizeof(float)), &filter->oscillators);
}

int polyphase_append(struct program *program, const struct coefficients *taps, struct routing routing,
                     int64_t up, int64_t down, int64_t offset)
{
    struct stage *stage =
        program_append(program, STAGE_POLYPHASE, reach_identity(), program->item.cells * routing.fan_out,
                       program->item.format.is_complex || taps->is_complex);
    if (!stage)
        return program->error->code;
    stage_note(stage, "%" PRId64 " taps, direct", taps->count / routing.rows);
    return set_filter(program, stage, taps, routing, up, down, offset);
}

void polyphase_take_bank(struct stage *stage, const struct stage *bank)
{
    struct polyphase *filter = (struct polyphase *)stage->parameters;
    assert(polyphase_only_shifts(bank) && filter->routing.fan_out == 1 && !filter->receivers);
    stage->sources[0] = bank->sources[0];
    stage->in = bank->in;
    filter->routing.fan_out = polyphase_of(bank)->routing.fan_out;
    filter->receivers = polyphase_of(bank)->receivers;
    filter->oscillators = polyphase_of(bank)->oscillators;
}
