#include "kernels/stages/delay.h"
#include "kernels/cpu/cpu.h"

#define CHUNK_ITEMS 256 /* each cell is a pass over the chunk, which should stay in cache */

static void delay_chunk(const struct stage_call *call, int64_t record, struct range outputs)
{
    const struct stage *stage = call->stage;
    struct routing routing = delay_of(stage)->routing;
    int64_t parts = format_parts(stage->in.format), stride = item_floats(stage->out);
    float *out = cpu_output(call, record, outputs.first), signal[CHUNK_ITEMS];
    for (int cell = 0; cell < stage->out.cells; cell++) {
        int64_t delay = delay_table(call)[routing_row(routing, cell)];
        struct range items = {outputs.first - delay, outputs.end - delay};
        for (int64_t part = 0; part < parts; part++, out++) {
            cpu_read_floats(call, record, routing_source(routing, cell) * parts + part, items, signal);
            for (int64_t i = 0; i < range_count(outputs); i++)
                out[i * stride] = signal[i];
        }
    }
}

int delay_cpu(struct cpu *cpu, const struct stage_call *call)
{
    (void)cpu;
    for (int64_t record = 0; record < call->records; record++)
        for (int64_t m = call->out_range.first; m < call->out_range.end; m += CHUNK_ITEMS)
            delay_chunk(call, record, (struct range){m, min64(m + CHUNK_ITEMS, call->out_range.end)});
    return 0;
}
