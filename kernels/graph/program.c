#include "kernels/graph/program.h"

#include <complex.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/quantity.h"

#define TABLE_ALIGNMENT 256

struct program_block {
    struct program_block *next;
    double complex values[];
};

int program_init(struct program *program, struct effort effort, struct error *error)
{
    *program = (struct program){.owner = NO_OWNER, .effort = effort, .error = error};
    program->graph.stages = malloc(MOST_STAGES * sizeof *program->graph.stages);
    return program->graph.stages ? 0 : error_out_of_memory(error);
}

void program_release(struct program *program)
{
    program_forget_coefficients(program);
    free(program->tables);
    free(program->graph.stages);
}

/* ---- Stages ---- */

void program_add_input(struct program *program, struct item item, double rate_hz)
{
    struct graph *graph = &program->graph;
    assert(graph->count == graph->input_count && graph->input_count < MOST_PORTS);
    graph->stages[graph->count++] = (struct stage){.kind = STAGE_INPUT,
                                                   .out = item,
                                                   .reach = reach_identity(),
                                                   .pace = rate_hz > 0 ? rate_hz : 1,
                                                   .owner = NO_OWNER};
    graph->input_count++;
}

void program_select(struct program *program, int stage)
{
    program->current = stage;
    program->item = program->graph.stages[stage].out;
}

struct stage *program_append(struct program *program, enum stage_kind kind, struct reach reach, int64_t cells,
                             bool is_complex)
{
    if (cells > MOST_CELLS) {
        error_format(program->error, -E2BIG, "an item of %" PRId64 " values is past the limit of %" PRId64,
                     cells, MOST_CELLS);
        return NULL;
    }
    struct stage stage = {.kind = kind,
                          .sources = {(uint8_t)program->current},
                          .source_count = 1,
                          .in = program->item,
                          .out = {cells, format_native(is_complex)},
                          .reach = reach,
                          .owner = program->owner};
    if (program_insert(program, program->graph.count, stage) < 0)
        return NULL;
    program_select(program, program->graph.count - 1);
    return &program->graph.stages[program->current];
}

/* Adds `change` to every reference to a stage from `first` to `last`. */
static void renumber(struct graph *graph, int first, int last, int change)
{
    for (struct stage *stage = graph->stages; stage < graph->stages + graph->count; stage++)
        for (int i = 0; i < stage->source_count; i++)
            if (stage->sources[i] >= first && stage->sources[i] <= last)
                stage->sources[i] = (uint8_t)(stage->sources[i] + change);
    for (int i = 0; i < graph->output_count; i++)
        if (graph->outputs[i] >= first && graph->outputs[i] <= last)
            graph->outputs[i] = (uint8_t)(graph->outputs[i] + change);
}

int program_insert(struct program *program, int index, struct stage stage)
{
    struct graph *graph = &program->graph;
    if (graph->count == MOST_STAGES)
        return error_set(program->error, -E2BIG, "the chain is past the limit of %d stages", MOST_STAGES);
    renumber(graph, index, MOST_STAGES, 1);
    memmove(graph->stages + index + 1, graph->stages + index, (size_t)(graph->count - index) * sizeof stage);
    graph->stages[index] = stage;
    graph->count++;
    return 0;
}

void program_remove(struct program *program, int index)
{
    struct graph *graph = &program->graph;
    assert(index >= graph->input_count && graph_reader_count(graph, index) == 0);
    graph->count--;
    memmove(graph->stages + index, graph->stages + index + 1,
            (size_t)(graph->count - index) * sizeof *graph->stages);
    renumber(graph, index + 1, MOST_STAGES, -1);
}

void program_redirect(struct program *program, int from, int to)
{
    renumber(&program->graph, from, from, to - from);
}

/* ---- Coefficients ---- */

int program_check_cancelled(struct program *program)
{
    if (program->effort.is_cancelled && program->effort.is_cancelled(program->effort.caller))
        return error_set(program->error, -ECANCELED, "nobody wants the plan any more");
    return 0;
}

float *program_table_room(struct program *program, int64_t floats, int64_t *offset)
{
    int64_t bytes = round_up(floats * (int64_t)sizeof(float), TABLE_ALIGNMENT);
    if (program_check_cancelled(program) < 0)
        return NULL;
    if (bytes > MOST_TABLE_BYTES - program->table_bytes) {
        error_format(program->error, -E2BIG, "the chain's coefficients are past the limit of %s",
                     quantity_bytes_text(MOST_TABLE_BYTES).text);
        return NULL;
    }
    char *tables = realloc(program->tables, (size_t)(program->table_bytes + bytes));
    if (!tables) {
        error_format(program->error, -ENOMEM, "out of memory for coefficients");
        return NULL;
    }
    *offset = program->table_bytes;
    program->tables = tables;
    program->table_bytes += bytes;
    char *padding = tables + *offset + floats * (int64_t)sizeof(float);
    memset(padding, 0, (size_t)(tables + program->table_bytes - padding));
    return (float *)(tables + *offset);
}

float *program_table(struct program *program, int64_t floats, int64_t *offset)
{
    float *table = program_table_room(program, floats, offset);
    return table ? memset(table, 0, (size_t)floats * sizeof *table) : NULL;
}

int program_table_of(struct program *program, const struct coefficients *coefficients, int64_t *offset)
{
    float *table =
        program_table_room(program, coefficients->count * (coefficients->is_complex ? 2 : 1), offset);
    if (!table)
        return program->error->code;
    if (program_is_draft(program))
        return 0;
    for (int64_t i = 0; i < coefficients->count; i++) {
        *table++ = (float)creal(coefficients->values[i]);
        if (coefficients->is_complex)
            *table++ = (float)cimag(coefficients->values[i]);
    }
    return 0;
}

int program_coefficients(struct program *program, int64_t count, struct coefficients *coefficients)
{
    int64_t bytes = multiply_saturating(count, sizeof(double complex));
    if (program_check_cancelled(program) < 0)
        return program->error->code;
    if (bytes > MOST_PLANNING_BYTES - program->planning_bytes)
        return error_set(program->error, -E2BIG,
                         "designing the chain is past the limit of %s of planning work",
                         quantity_bytes_text(MOST_PLANNING_BYTES).text);
    struct program_block *block = calloc(1, sizeof *block + (size_t)bytes);
    if (!block)
        return error_set(program->error, -ENOMEM, "out of memory for coefficients");
    block->next = program->blocks;
    program->blocks = block;
    program->planning_bytes += bytes;
    *coefficients = (struct coefficients){.values = block->values, .count = count};
    return 0;
}

void program_forget_coefficients(struct program *program)
{
    for (struct program_block *next; program->blocks; program->blocks = next) {
        next = program->blocks->next;
        free(program->blocks);
    }
}

void stage_note(struct stage *stage, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(stage->note, sizeof stage->note, format, arguments);
    va_end(arguments);
}
