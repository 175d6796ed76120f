/* A graph under construction, with the coefficient tables that they refer to. */
#pragma once

#include "kernels/graph/graph.h"

#define MOST_TAPS ((int64_t)1 << 22)
#define MOST_FFT_SIZE ((int64_t)1 << 24)
#define MOST_CELLS ((int64_t)1 << 26)
#define MOST_TABLE_BYTES (256 * MIB)
/* Every step of planning is about linear in its memory, so this bounds time. */
#define MOST_PLANNING_BYTES GIB

/* How much work a compile may do. */
struct effort {
    bool (*is_cancelled)(const void *caller); /* or NULL */
    const void *caller;
    /* Once its coefficients take more than this, it goes on as a draft. That leaves out the slow arithmetic,
     * but has the same stages and meets the same limits and errors. 0 for never. */
    int64_t draft_past_bytes;
};

/* Coefficients while they are being designed. */
struct coefficients {
    double _Complex *values;
    int64_t count;
    bool is_complex;
};

struct program {
    struct graph graph;
    int current;       /* the stage that the next one will read, */
    struct item item;  /* and what that gives */
    int owner;         /* of the stages that are appended now */
    uint64_t unformed; /* a bit for each operator whose result a pass has summed away */
    char *tables;
    int64_t table_bytes;
    struct program_block *blocks;
    int64_t planning_bytes;
    struct effort effort;
    struct error *error; /* set by any function here or in a stage's header that fails */
};

/* Release it in any case. */
int program_init(struct program *program, struct effort effort, struct error *error);
void program_release(struct program *program);

/* Inputs come before all other stages. `rate_hz` is 0 if it is not known. */
void program_add_input(struct program *program, struct item item, double rate_hz);

/* Makes `stage` the current one. */
void program_select(struct program *program, int stage);

/* Adds a stage from the current one to `cells` native cells, and selects it. NULL if that is past a limit. */
struct stage *program_append(struct program *program, enum stage_kind kind, struct reach reach, int64_t cells,
                             bool is_complex);

/* Puts a copy of `stage` at `index`, and renumbers the later ones. Nothing reads it yet. */
int program_insert(struct program *program, int index, struct stage stage);

/* Takes out a stage that nothing reads, and renumbers the later ones. */
void program_remove(struct program *program, int index);

/* Whatever reads `from`, or has it as an output, gets `to` instead. */
void program_redirect(struct program *program, int from, int to);

static inline void program_leave_unformed(struct program *program, int owner)
{
    assert(owner >= 0 && owner < 64);
    program->unformed |= (uint64_t)1 << owner;
}

/* Whether the values of coefficients no longer matter. Ask after making room for them. */
static inline bool program_is_draft(const struct program *program)
{
    return program->effort.draft_past_bytes > 0 &&
           program->planning_bytes + program->table_bytes > program->effort.draft_past_bytes;
}

/* Fails once the compile has been cancelled. Whatever makes room for coefficients does too. */
int program_check_cancelled(struct program *program);

/* Floats in the plan's tables, valid until the next call. NULL if past the limit. The second zeroes them. */
float *program_table_room(struct program *program, int64_t floats, int64_t *offset);
float *program_table(struct program *program, int64_t floats, int64_t *offset);

/* A table of the values as float32, or as complex64 if they are complex. */
int program_table_of(struct program *program, const struct coefficients *coefficients, int64_t *offset);

/* `count` zeroed real coefficients, which last until they are forgotten, at the operator's end. */
int program_coefficients(struct program *program, int64_t count, struct coefficients *coefficients);
void program_forget_coefficients(struct program *program);

void stage_note(struct stage *stage, const char *format, ...) PRINTF_LIKE(2, 3);
