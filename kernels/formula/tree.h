/* A formula on its way from text to instructions: parse.c builds its tree, bind.c gives the names their
 * meaning and works out what is known in advance, and emit.c makes stages of the rest. */
#pragma once

#include "kernels/lowering/join.h"
#include "syntax/arrays.h"

#define MOST_TERMS 1024
#define MOST_NESTING 64

enum term_kind {
    TERM_NUMBER,
    TERM_NAME,
    TERM_ARRAY,
    TERM_OPERATION,
    /* What a name turns out to be, unless it is known: */
    TERM_SIGNAL,
    TERM_INDEX,
    TERM_TIME,
};

struct term {
    enum term_kind kind;
    const char *at;      /* in the formula, for messages */
    struct excerpt text; /* the name, or the operation as it was typed */
    struct number number;
    enum formula_op op;
    struct term *arguments[3]; /* of OP_WHERE, in NumPy's order */
    int argument_count;

    /* Once it is bound: */
    bool is_complex, uses_signal, uses_time;
    unsigned axes; /* a bit for each axis of the result along which it varies, if it uses no signal */
    const struct joined *member; /* of TERM_SIGNAL */
    double _Complex *values;     /* over those axes, if it is known */
    int spares;                  /* that computing it takes */
};

/* Every term comes after its arguments, and the last is the whole formula. */
struct tree {
    const char *text;
    struct term terms[MOST_TERMS];
    int count;
    struct named_signal piped;
    struct join join;
};

static inline bool term_is_known(const struct term *term)
{
    return !term->uses_signal && !term->uses_time;
}

/* Puts the place `at` in front of the error, and returns its code. */
int tree_blame(const struct tree *tree, const char *at, struct error *error);

/* Each of these returns 0 or an error, and needs the one before it. */
int tree_parse(struct tree *tree, const char *text, struct error *error);
int tree_bind(struct tree *tree, struct lowering *lowering);
int tree_emit(struct tree *tree, struct lowering *lowering);

/* The cells from one index to the next along each axis of the result, in an array over just `axes`; 0 along
 * the others. Returns how many cells that array has. */
int64_t tree_strides(const struct tree *tree, unsigned axes, int *strides);
