#include "kernels/stages/windows.h"

#include "kernels/graph/program.h"

struct stage *windows_append(struct program *program, enum stage_kind kind, struct windows windows,
                             struct reach reach)
{
    struct item in = program->item;
    struct stage *stage =
        windows.length ? program_append(program, kind, reach_identity(),
                                        in.cells / windows.length * windows.count, in.format.is_complex)
                       : program_append(program, kind, reach, in.cells, in.format.is_complex);
    if (stage)
        *(struct windows *)stage->parameters = windows;
    return stage;
}

static struct strip strip_of(const void *data, int64_t first, int64_t count, int columns)
{
    return (struct strip){(float *)data, first, (int)count, (int)count * columns, columns};
}

struct window_call windows_call(const struct stage_call *call)
{
    const struct stage *stage = call->stage;
    const struct windows *windows = windows_of(stage);
    if (!windows->length) {
        int columns = (int)item_floats(stage->in);
        return (struct window_call){
            strip_of(call->in, call->in_range.first, range_count(call->in_range), columns),
            strip_of(call->out, call->out_range.first + stage->reach.last, range_count(call->out_range),
                     columns),
            (int)call->records, columns};
    }
    int columns = windows->stride * format_parts(stage->in.format);
    int64_t lines =
        call->records * range_count(call->out_range) * stage->in.cells / windows->length / windows->stride;
    return (struct window_call){strip_of(call->in, 0, windows->length, columns),
                                strip_of(call->out, windows->size - 1, windows->count, columns), (int)lines,
                                columns};
}
