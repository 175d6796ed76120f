/* Wide items with one real filter are filtered where they lie, many cells at once. Otherwise each cell is
 * copied out as a signal of its own. */
#include "kernels/stages/polyphase.h"
#include "kernels/cpu/cpu.h"
#include "kernels/cpu/filter.h"
#include "kernels/cpu/oscillator.h"

#define WIDE_ITEM_FLOATS 16
#define CHUNK_CELLS 16384 /* of input: about what stays in cache */

/* ---- Wide items ---- */

static bool filters_whole_items(const struct stage *stage)
{
    const struct polyphase *filter = polyphase_of(stage);
    return item_floats(stage->in) >= WIDE_ITEM_FLOATS && filter->routing.rows == 1 && !filter->receivers &&
           !filter->complex_taps && filter->row_length <= FILTER_MOST_TERMS_ACROSS;
}

/* The terms that lie outside the signal are left out. */
static void filter_item(const struct stage_call *call, int64_t record, int64_t output)
{
    const struct stage *stage = call->stage;
    const struct polyphase *filter = polyphase_of(stage);
    struct polyphase_start start = polyphase_start_of(&stage->reach, output);
    int terms = polyphase_taps_in_row(*filter, (int)stage->reach.per, start.row);
    int64_t end = min64(start.newest + 1, call->in_range.end);
    int64_t first = max64(start.newest + 1 - terms, call->in_range.first);
    float *out = cpu_output(call, record, output);
    if (first >= end) {
        memset(out, 0, (size_t)item_bytes(stage->out));
        return;
    }
    const float *rows = (const float *)(call->tables + filter->real_rows);
    const float *newest_tap = rows + (int64_t)(start.row + 1) * filter->row_length - 1;
    filter_across(newest_tap - (start.newest - first), (int)(end - first), cpu_input(call, record, first),
                  item_floats(stage->in), item_floats(stage->in), out);
}

/* ---- A signal for each cell ---- */

struct parts {
    float *re, *im;
};

/* Some outputs of one record, and room for one cell of them. */
struct chunk {
    const struct stage_call *call;
    struct range inputs, outputs;
    int row;              /* of the first output */
    struct parts source;  /* the input cell */
    struct parts shifted; /* and its product with a bank's oscillator */
    struct parts result;
    float *term; /* one of the result's products with imaginary taps */
};

/* Each starts on the border of a vector. */
static bool reserve_signals(struct cpu *cpu, struct chunk *chunk)
{
    int64_t inputs = round_up(range_count(chunk->inputs), VECTOR_FLOATS);
    int64_t outputs = round_up(range_count(chunk->outputs), VECTOR_FLOATS);
    int64_t signals = polyphase_of(chunk->call->stage)->receivers ? 4 : 2;
    float *y = cpu_area_reserve(&cpu->scratch, (signals * inputs + 3 * outputs) * (int64_t)sizeof(float));
    if (!y)
        return false;
    chunk->result = (struct parts){y, y + outputs};
    chunk->term = y + 2 * outputs;
    float *x = y + 3 * outputs;
    chunk->source = (struct parts){x, x + inputs};
    chunk->shifted = (struct parts){x + (signals - 2) * inputs, x + (signals - 1) * inputs};
    return true;
}

static void shift_for_receiver(const struct chunk *chunk, int receiver)
{
    const struct stage_call *call = chunk->call;
    const struct oscillator *table = (const void *)(call->tables + polyphase_of(call->stage)->oscillators);
    size_t bytes = (size_t)range_count(chunk->inputs) * sizeof(float);
    memcpy(chunk->shifted.re, chunk->source.re, bytes);
    if (call->stage->in.format.is_complex)
        memcpy(chunk->shifted.im, chunk->source.im, bytes);
    else
        memset(chunk->shifted.im, 0, bytes);
    struct phasors phasors;
    phasors_init(&phasors, table[receiver]);
    phasors_shift(&phasors, chunk->inputs, chunk->shifted.re, chunk->shifted.im);
}

CPU_VECTORIZED static void add_scaled(float *restrict sum, float scale, const float *restrict x,
                                      int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        sum[i] += scale * x[i];
}

static void filter_cell(const struct chunk *chunk, struct parts x, int cell)
{
    const struct stage *stage = chunk->call->stage;
    const struct polyphase *filter = polyphase_of(stage);
    const char *tables = chunk->call->tables;
    const float *real = (const float *)(tables + filter->real_rows) + polyphase_first_tap(*filter, cell);
    int64_t count = range_count(chunk->outputs);
    bool is_complex = polyphase_filters_complex(stage);
    filter_signal(stage, real, chunk->row, x.re, count, chunk->result.re);
    if (is_complex)
        filter_signal(stage, real, chunk->row, x.im, count, chunk->result.im);
    if (!filter->complex_taps)
        return;

    const float *imaginary =
        (const float *)(tables + filter->imaginary_rows) + polyphase_first_tap(*filter, cell);
    filter_signal(stage, imaginary, chunk->row, x.re, count, is_complex ? chunk->term : chunk->result.im);
    if (!is_complex)
        return;
    add_scaled(chunk->result.im, 1, chunk->term, count);
    filter_signal(stage, imaginary, chunk->row, x.im, count, chunk->term);
    add_scaled(chunk->result.re, -1, chunk->term, count);
}

static int filter_chunk(struct cpu *cpu, const struct stage_call *call, int64_t record, struct range outputs)
{
    const struct stage *stage = call->stage;
    const struct polyphase *filter = polyphase_of(stage);
    struct polyphase_start start = polyphase_start_of(&stage->reach, outputs.first);
    struct chunk chunk = {
        .call = call,
        .inputs = {start.newest + 1 - filter->row_length, reach_input(&stage->reach, outputs).end},
        .outputs = outputs,
        .row = start.row};
    if (!reserve_signals(cpu, &chunk))
        return -ENOMEM;
    for (int cell = 0; cell < stage->out.cells && cpu_goes_on(cpu); cell++) {
        if (cell % filter->routing.fan_out == 0)
            cpu_read_parts(call, record, routing_source(filter->routing, cell), chunk.inputs, chunk.source.re,
                           chunk.source.im);
        if (filter->receivers)
            shift_for_receiver(&chunk, cell % filter->receivers);
        filter_cell(&chunk, filter->receivers ? chunk.shifted : chunk.source, cell);
        cpu_write_parts(call, record, cell, outputs, chunk.result.re, chunk.result.im);
    }
    return 0;
}

int polyphase_cpu(struct cpu *cpu, const struct stage_call *call)
{
    const struct stage *stage = call->stage;
    struct range all = call->out_range;
    if (filters_whole_items(stage)) {
        for (int64_t record = 0; record < call->records; record++)
            for (int64_t m = all.first; m < all.end && cpu_goes_on(cpu); m++)
                filter_item(call, record, m);
        return 0;
    }
    int64_t inputs = max64(CHUNK_CELLS / stage->in.cells, 4 * (int64_t)polyphase_of(stage)->row_length);
    int64_t chunk = min64(divide_up(inputs * stage->reach.per, stage->reach.step), CHUNK_CELLS);
    int64_t together = VECTOR_FLOATS * stage->reach.per; /* the outputs that filter_signal() does best */
    chunk = together <= CHUNK_CELLS ? round_up(chunk, together) : chunk;
    for (int64_t record = 0; record < call->records; record++)
        for (int64_t m = all.first; m < all.end; m += chunk)
            if (filter_chunk(cpu, call, record, (struct range){m, min64(m + chunk, all.end)}) < 0)
                return -ENOMEM;
    return 0;
}
