#include "kernels/stages/cfar.h"

#include "kernels/graph/program.h"

/* Without the cells that lie past the ends from every index. */
static struct cfar_axis trim(struct cfar_axis axis)
{
    if (!axis.line.wraps) {
        axis.guard = (int)min64(axis.guard, axis.line.length - 1);
        axis.train = (int)min64(axis.train, axis.line.length - 1 - axis.guard);
    }
    return axis;
}

int cfar_append(struct program *program, struct cfar cfar)
{
    struct stage *stage = program_append(program, STAGE_CFAR, reach_identity(), program->item.cells, false);
    if (!stage)
        return program->error->code;
    cfar.rows = trim(cfar.rows);
    cfar.columns = trim(cfar.columns);
    *(struct cfar *)stage->parameters = cfar;
    double padding = 1 + 2.0 * cfar_reach(cfar.rows) / cfar.rows.line.length;
    stage->flops = padding * (40 + 8 * (cfar_reach(cfar.rows) + cfar_reach(cfar.columns)));
    if (cfar.rows.line.wraps || cfar.columns.line.wraps)
        stage_note(stage, "the box wraps around the ends of the spectrum");
    return 0;
}
