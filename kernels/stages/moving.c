#include "kernels/stages/moving.h"

#include "kernels/graph/program.h"

int moving_append(struct program *program, struct windows windows, struct reach reach, enum reduce_op op)
{
    struct stage *stage = windows_append(program, STAGE_MOVING, windows, reach);
    if (!stage)
        return program->error->code;
    ((struct moving *)stage->parameters)->op = op;
    stage->flops = 30 * format_parts(stage->in.format);
    return 0;
}

static int64_t run_of(int64_t index)
{
    return (index - modulo(index, MOVING_RUN)) / MOVING_RUN;
}

/* The runs that hold any of a strip's items, as the items of another, which has no memory yet. */
static struct strip runs_of(struct strip strip)
{
    int64_t first = run_of(strip.first);
    return (struct strip){.first = first, .count = (int)(run_of(strip.first + strip.count - 1) + 1 - first)};
}

/* Of the windows a level up, or 0 if there is no such level. */
static int size_above(int size)
{
    return (int)max64(0, size / MOVING_RUN - 1);
}

int64_t moving_least_room(const struct stage_call *call)
{
    struct window_call arrays = windows_call(call);
    int64_t floats = 1;
    for (int size = size_above(windows_of(call->stage)->size); size > 0; size = size_above(size)) {
        arrays.in = runs_of(arrays.in);
        arrays.out = runs_of(arrays.out);
        arrays.out.first--;
        floats += arrays.in.count + arrays.out.count;
    }
    return floats;
}

static struct strip take_room(struct strip strip, const struct window_call *arrays, float **room)
{
    strip.data = *room;
    strip.item_stride = arrays->columns;
    strip.line_stride = strip.count * strip.item_stride;
    *room += (int64_t)arrays->lines * strip.line_stride;
    return strip;
}

static void run_level(struct moving_level level, const struct moving_device *device, float *room)
{
    struct strip runs = runs_of(level.arrays.out);
    level.first_run = runs.first;
    level.runs = runs.count;
    if (size_above(level.size) > 0) {
        runs.first--; /* a core ends with the run before its own */
        level.totals = take_room(runs_of(level.arrays.in), &level.arrays, &room);
        level.cores = take_room(runs, &level.arrays, &room);
        device->add_runs(device->self, &level);
        struct window_call above = {level.totals, level.cores, level.arrays.lines, level.arrays.columns};
        run_level((struct moving_level){above, size_above(level.size), level.op, .divisor = 1}, device, room);
    }
    device->give_runs(device->self, &level);
}

/* As many columns and lines at a time as the device has room for. */
void moving_run_levels(const struct stage_call *call, const struct moving_device *device)
{
    const struct moving *moving = (const struct moving *)call->stage->parameters;
    struct window_call all = windows_call(call);
    int size = moving->windows.size;
    int64_t most = device->room_floats / moving_least_room(call);
    assert(most > 0);
    int columns = (int)min64(all.columns, most), lines = (int)min64(all.lines, most / columns);
    for (int line = 0; line < all.lines; line += lines) {
        for (int column = 0; column < all.columns; column += columns) {
            struct window_call part = {all.in, all.out, (int)min64(lines, all.lines - line),
                                       (int)min64(columns, all.columns - column)};
            part.in.data = strip_column(all.in, line, column);
            part.out.data = strip_column(all.out, line, column);
            run_level(
                (struct moving_level){part, size, moving->op, moving->op == REDUCE_MEAN ? (float)size : 1},
                device, device->room);
        }
    }
}
