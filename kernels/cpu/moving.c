#include "kernels/stages/moving.h"
#include "kernels/cpu/cpu.h"

#define COLUMNS_AT_ONCE 64

/* Calls `function` with a constant op, so that each gets loops of its own. */
#define WITH_CONSTANT_OP(function, level)                                                                    \
    ((level)->op == REDUCE_MAX   ? function(REDUCE_MAX, level)                                               \
     : (level)->op == REDUCE_MIN ? function(REDUCE_MIN, level)                                               \
                                 : function(REDUCE_SUM, level))

INLINED void add_runs_by(enum reduce_op op, const struct moving_level *level)
{
    for (int line = 0; line < level->arrays.lines; line++)
        for (int index = 0; index < level->totals.count; index++)
            for (int column = 0; column < level->arrays.columns; column++)
                moving_total(op, level, line, column, index);
}

INLINED void give_runs_by(enum reduce_op op, const struct moving_level *level)
{
    struct strip out = level->arrays.out;
    for (int line = 0; line < level->arrays.lines; line++) {
        for (int run = 0; run < level->runs; run++) {
            int place = moving_place(level, run);
            for (int column = 0; column < level->arrays.columns; column++) {
                float results[MOVING_RUN], *to = strip_column(out, line, column);
                moving_run(op, level, line, column, run, results);
                for (int i = (int)max64(0, -place); i < min64(MOVING_RUN, out.count - place); i++)
                    to[(int64_t)(place + i) * out.item_stride] = results[i] / level->divisor;
            }
        }
    }
}

__attribute__((flatten)) static void add_runs(void *self, const struct moving_level *level)
{
    (void)self;
    WITH_CONSTANT_OP(add_runs_by, level);
}

__attribute__((flatten)) static void give_runs(void *self, const struct moving_level *level)
{
    (void)self;
    WITH_CONSTANT_OP(give_runs_by, level);
}

int moving_cpu(struct cpu *cpu, const struct stage_call *call)
{
    int64_t floats = moving_least_room(call) * min64(windows_call(call).columns, COLUMNS_AT_ONCE);
    float *room = cpu_area_reserve(&cpu->scratch, floats * (int64_t)sizeof(float));
    if (!room)
        return -ENOMEM;
    moving_run_levels(call, &(struct moving_device){NULL, room, floats, add_runs, give_runs});
    return 0;
}
