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

void program_release(struct program *program)
{
    for (struct program_block *next; program->blocks; program->blocks = next) {
        next = program->blocks->next;
        free(program->blocks);
    }
    free(program->tables);
    program->tables = NULL;
}

struct stage *program_append(struct program *program, enum stage_kind kind, struct reach reach, int64_t cells,
                             bool is_complex)
{
    if (program->count == MOST_STAGES) {
        error_format(program->error, -E2BIG, "the chain is past the limit of %d stages", MOST_STAGES);
        return NULL;
    }
    if (cells > MOST_CELLS) {
        error_format(program->error, -E2BIG, "an item of %" PRId64 " values is past the limit of %" PRId64,
                     cells, MOST_CELLS);
        return NULL;
    }
    struct stage *stage = &program->stages[program->count++];
    *stage = (struct stage){
        .kind = kind, .in = program->item, .out = {cells, format_native(is_complex)}, .reach = reach};
    program->item = stage->out;
    return stage;
}

float *program_table(struct program *program, int64_t floats, int64_t *offset)
{
    int64_t bytes = round_up(floats * (int64_t)sizeof(float), TABLE_ALIGNMENT);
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
    return memset(tables + *offset, 0, (size_t)bytes);
}

int program_table_of(struct program *program, const struct coefficients *coefficients, int64_t *offset)
{
    float *table = program_table(program, coefficients->count * (coefficients->is_complex ? 2 : 1), offset);
    if (!table)
        return program->error->code;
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

void stage_note(struct stage *stage, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(stage->note, sizeof stage->note, format, arguments);
    va_end(arguments);
}
