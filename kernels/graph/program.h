/* A list of stages under construction, with the coefficient tables that they refer to. */
#pragma once

#include "kernels/graph/slice.h"

#define MOST_TAPS ((int64_t)1 << 22)
#define MOST_FFT_SIZE ((int64_t)1 << 24)
#define MOST_CELLS ((int64_t)1 << 26)
#define MOST_TABLE_BYTES (256 * MIB)
#define MOST_PLANNING_BYTES                                                                                  \
    GIB /* every step of planning is about linear in its memory, so this bounds time */

/* Coefficients while they are being designed. */
struct coefficients {
    double _Complex *values;
    int64_t count;
    bool is_complex;
};

struct program {
    struct stage stages[MOST_STAGES];
    int count;
    struct item item; /* what the last stage gives */
    int merged_stage; /* one that has just taken over those after it, or 0 */
    char *tables;
    int64_t table_bytes;
    struct program_block *blocks;
    int64_t planning_bytes;
    struct error *error; /* set by any function here or in a stage's header that fails */
};

void program_release(struct program *program);

/* Adds a stage from the present item to `cells` native ones. NULL if that is past a limit. */
struct stage *program_append(struct program *program, enum stage_kind kind, struct reach reach, int64_t cells,
                             bool is_complex);

/* Zeroed floats in the plan's tables, valid until the next call. NULL if past the limit. */
float *program_table(struct program *program, int64_t floats, int64_t *offset);

/* A table of the values as float32, or as complex64 if they are complex. */
int program_table_of(struct program *program, const struct coefficients *coefficients, int64_t *offset);

/* `count` zeroed real coefficients, which last as long as the program. */
int program_coefficients(struct program *program, int64_t count, struct coefficients *coefficients);

void stage_note(struct stage *stage, const char *format, ...) PRINTF_LIKE(2, 3);
