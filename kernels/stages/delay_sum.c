#include "kernels/stages/delay_sum.h"

#include <complex.h>
#include <inttypes.h>

#include "kernels/graph/program.h"

#define MOST_SPREAD ((int64_t)1 << 28) /* no shard holds more */

int delay_sum_append(struct program *program, struct delay_sum shape, const struct coefficients *delays,
                     const struct coefficients *weights)
{
    /* As for a delay, an output reaches at least as far as its own index. */
    struct reach reach = {.step = 1, .per = 1, .first = ENDLESS, .last = 0, .grid = 1};
    for (int64_t i = 0; i < delays->count; i++) {
        reach.first = min64(reach.first, -(int64_t)creal(delays->values[i]));
        reach.last = max64(reach.last, -(int64_t)creal(delays->values[i]) + shape.taps - 1);
    }
    if (reach.last - reach.first > MOST_SPREAD)
        return error_set(program->error, -E2BIG,
                         "the delays, with 0 counted among them, spread over %" PRId64
                         " items, past the limit of %" PRId64,
                         reach.last - reach.first, MOST_SPREAD);

    struct item in = program->item;
    struct stage *stage = program_append(program, STAGE_DELAY_SUM, reach,
                                         in.cells / shape.elements * shape.beams, in.format.is_complex);
    int32_t *starts = stage ? (int32_t *)program_table_room(program, delays->count, &shape.starts) : NULL;
    if (!starts)
        return program->error->code;
    for (int64_t i = 0; i < delays->count; i++)
        starts[i] = (int32_t)(-(int64_t)creal(delays->values[i]) - reach.first);
    if (weights && program_table_of(program, weights, &shape.weights) < 0)
        return program->error->code;
    shape.inner *= format_parts(in.format);
    *(struct delay_sum *)stage->parameters = shape;
    stage->flops = 20 + 4.0 * shape.elements * shape.taps * format_parts(in.format);
    if (weights)
        stage_note(stage, "%d taps for each fractional delay", shape.taps);
    return 0;
}
