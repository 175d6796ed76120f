/* Formula: a short program of pointwise instructions, over one or more sources that are broadcast to the
 * output's axes. It has no loops or jumps, so every value takes the same path.
 *
 * An instruction combines the *accumulator* with one operand, and leaves the result in the accumulator. That
 * lies in a GPU's registers, so most instructions touch no memory at all. */
#pragma once

#include "kernels/graph/stage.h"

#define FORMULA_AXES 4
#define FORMULA_MOST_SPARES 16

enum formula_op {
    OP_LOAD, /* the operand */
    OP_SAVE, /* to the spare numbered `index` */
    OP_GIVE, /* to the output, as value `index` of the `width` that each cell has */

    /* With an operand. A comparison gives 0 or 1. */
    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_DIVIDE,
    OP_REMAINDER,
    OP_POWER,
    OP_LESS,
    OP_LESS_EQUAL,
    OP_GREATER,
    OP_GREATER_EQUAL,
    OP_EQUAL,
    OP_NOT_EQUAL,
    OP_MINIMUM,
    OP_MAXIMUM,
    OP_ARCTAN2,
    OP_WHERE, /* the operand where the spare numbered `condition` is not 0, and otherwise the accumulator */

    /* With none. */
    OP_NEGATE,
    OP_SQUARE,
    OP_ABS,
    OP_SQRT,
    OP_EXP,
    OP_LOG,
    OP_LOG10,
    OP_SIN,
    OP_COS,
    OP_TANH,
    OP_ANGLE,
    OP_REAL,
    OP_IMAG,
    OP_CONJ,
    OP_SIGN,
    OP_FLOOR,
    OP_ROUND,
    OP_ISNAN,
};

enum operand_kind {
    OPERAND_NONE,
    OPERAND_CONSTANT,
    OPERAND_SPARE,  /* a value that was saved */
    OPERAND_SOURCE, /* of the stage */
    OPERAND_TABLE,  /* the same for every item: float32, or float64 if the formula is wide */
    OPERAND_INDEX,  /* of the item */
};

struct instruction {
    uint8_t op;                /* enum formula_op */
    uint8_t operand;           /* enum operand_kind */
    uint8_t index;             /* of the spare, the source or the output's value */
    uint8_t condition;         /* of OP_WHERE */
    bool is_complex;           /* the accumulator, before this */
    bool complex_operand;      /* a real value's imaginary part is not kept, and counts as 0 */
    bool is_swapped;           /* the operand comes first: operand - accumulator */
    bool is_aligned;           /* a source or table has just the cells of the output, in their order */
    float re, im;              /* a constant, */
    double wide_re, wide_im;   /* and the same for a wide formula */
    int strides[FORMULA_AXES]; /* of a source or table, in cells; 0 along an axis that it lacks */
    int64_t table;             /* offset */
    int64_t unused;            /* a GPU loads 16 bytes at a time */
};

struct formula {
    int64_t instructions; /* offset of their table */
    int count, spares;
    int rank, lengths[FORMULA_AXES]; /* of the item that it computes; `width` times that is the output */
    int width;
    bool is_wide;     /* a GPU computes it in float64. A CPU always does */
    bool has_complex; /* values, anywhere */
};

struct program;

/* `formula` needs its `count`, `rank`, `lengths`, `width` and `is_wide`. The first source becomes the
 * program's current stage. */
int formula_append(struct program *program, struct formula formula, const struct instruction *instructions,
                   const int *sources, int source_count, bool is_complex);

/* One value in float64, with NumPy's meaning. */
struct number {
    double re, im;
    bool is_complex;
};

/* Any instruction from OP_ADD on but OP_WHERE; one with no operand ignores `b`. */
struct number formula_apply(enum formula_op op, struct number a, struct number b);

/* Whether an instruction gives a complex value, if it is given one. */
PORTABLE bool formula_keeps_complex(int op)
{
    return !(op >= OP_LESS && op <= OP_NOT_EQUAL) && op != OP_ABS && op != OP_ANGLE && op != OP_REAL &&
           op != OP_IMAG && op != OP_ISNAN;
}

static inline const struct formula *formula_of(const struct stage *stage)
{
    return (const struct formula *)stage->parameters;
}

static inline const struct instruction *formula_instructions(const struct stage_call *call)
{
    return (const struct instruction *)(call->tables + formula_of(call->stage)->instructions);
}
