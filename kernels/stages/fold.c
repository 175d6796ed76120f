#include "kernels/stages/fold.h"

#include "kernels/graph/program.h"

int fold_append(struct program *program, struct fold fold, int64_t step, int64_t per, bool keeps_rest)
{
    struct item in = program->item;
    struct reach reach = {.step = step,
                          .per = per,
                          .first = per - 1,
                          .last = step - 1,
                          .grid = 1,
                          .bias = keeps_rest ? step - 1 : 0};
    struct stage *stage =
        program_append(program, STAGE_FOLD, reach, (fold.only_counts ? 1 : in.cells) * fold.bins,
                       in.format.is_complex && !fold.only_counts);
    if (!stage)
        return program->error->code;
    *(struct fold *)stage->parameters = fold;
    double items = (double)step / (double)per, periods = items * (double)fold.periods / (double)fold.items;
    stage->flops = 100 + 20 * periods + 8 * items / fold.bins;
    return 0;
}
