#include "kernels/stages/delay.h"

#include <complex.h>

#include "kernels/graph/program.h"

int delay_append(struct program *program, const struct coefficients *items, struct routing routing)
{
    struct delay delay = {.routing = routing};
    int64_t *table = (int64_t *)program_table(program, 2 * items->count, &delay.items);
    if (!table)
        return program->error->code;

    /* Output m exists only once input m does, so it reaches that far whatever it reads. This is what makes a
     * stream's ring hold the items that are on their way through. */
    struct reach reach = {.step = 1, .per = 1, .first = ENDLESS, .last = 0, .grid = 1};
    for (int64_t row = 0; row < items->count; row++) {
        table[row] = (int64_t)creal(items->values[row]);
        reach.first = min64(reach.first, -table[row]);
        reach.last = max64(reach.last, -table[row]);
    }
    struct stage *stage = program_append(program, STAGE_DELAY, reach, program->item.cells * routing.fan_out,
                                         program->item.format.is_complex);
    if (!stage)
        return program->error->code;
    *(struct delay *)stage->parameters = delay;
    stage->flops = 10;
    return 0;
}
