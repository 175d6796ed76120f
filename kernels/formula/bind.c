/* Finds what each name stands for and what each term depends on. A term that depends on neither a signal nor
 * the time is *known*, and is computed here, in float64. */
#include <complex.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/suggest.h"
#include "kernels/formula/tree.h"

#define LONGEST_NAME 64

struct word {
    char text[LONGEST_NAME];
};

static struct word word_of(const struct term *term)
{
    struct word word;
    snprintf(word.text, sizeof word.text, "%.*s", (int)term->text.length, term->text.start);
    return word;
}

int64_t tree_strides(const struct tree *tree, unsigned axes, int *strides)
{
    const struct signal *result = &tree->join.result;
    int64_t cells = 1;
    for (int axis = MOST_AXES - 1; axis >= 0; axis--) {
        strides[axis] = axes >> axis & 1 ? (int)cells : 0;
        cells *= axes >> axis & 1 ? result->axes[axis].length : 1;
    }
    return cells;
}

/* Gives a known term room for its values, and returns how many there are; or an error. */
static int64_t allocate(const struct tree *tree, struct lowering *lowering, struct term *term)
{
    int strides[MOST_AXES];
    struct coefficients room;
    if (program_coefficients(&lowering->program, tree_strides(tree, term->axes, strides), &room) < 0)
        return lowering->error->code;
    term->values = room.values;
    return room.count;
}

static double complex complex_of(struct number number)
{
    double complex value;
    memcpy(&value, (double[2]){number.re, number.im}, sizeof value);
    return value;
}

/* ---- Signals ---- */

static const struct named_signal *signal_of(const struct tree *tree, const struct lowering *lowering,
                                            const struct term *term)
{
    if (term->kind != TERM_NAME)
        return NULL;
    struct word name = word_of(term);
    return strcmp(name.text, tree->piped.name) == 0 ? &tree->piped : names_find(lowering->names, name.text);
}

/* `x` gives the result its first axes. Only where the formula does not use it, and it could not meet the
 * signals that are used, is it left out. */
static bool takes_piped(const struct tree *tree, const struct lowering *lowering)
{
    bool rates_match = true;
    for (const struct term *term = tree->terms; term < tree->terms + tree->count; term++) {
        const struct named_signal *named = signal_of(tree, lowering, term);
        if (named == &tree->piped)
            return true;
        rates_match &= !named || signal_has_same_rate(&named->signal, &tree->piped.signal);
    }
    return rates_match;
}

static int join_signals(struct tree *tree, struct lowering *lowering)
{
    tree->piped = join_piped(lowering);
    tree->join = (struct join){0};
    if (takes_piped(tree, lowering) && !join_add(lowering, &tree->join, &tree->piped))
        return lowering->error->code;
    for (struct term *term = tree->terms; term < tree->terms + tree->count; term++) {
        const struct named_signal *named = signal_of(tree, lowering, term);
        if (!named)
            continue;
        if (!(term->member = join_add(lowering, &tree->join, named)))
            return tree_blame(tree, term->at, lowering->error);
        term->kind = TERM_SIGNAL;
        term->uses_signal = true;
        term->is_complex = term->member->is_complex;
    }
    return 0;
}

/* ---- Other names, and arrays ---- */

static int bind_number(const struct tree *tree, struct lowering *lowering, struct term *term)
{
    term->is_complex = term->number.is_complex;
    if (allocate(tree, lowering, term) < 0)
        return lowering->error->code;
    *term->values = complex_of(term->number);
    return 0;
}

static int bind_coordinates(const struct tree *tree, struct lowering *lowering, struct term *term, int index)
{
    const struct signal *result = &tree->join.result;
    const struct axis *axis = &result->axes[index];
    for (int i = 0; i < index; i++)
        if (strcmp(result->axes[i].label.name, axis->label.name) == 0)
            return lowering_fail(lowering, "two axes are called '%s'; rename one with name= or 'label'",
                                 axis->label.name);
    term->axes = 1U << index;
    if (allocate(tree, lowering, term) < 0)
        return lowering->error->code;
    double origin = signal_axis_origin(result, index);
    for (int64_t i = 0; i < axis->length; i++)
        term->values[i] = origin + listing_coordinate(lowering->listing, axis, i);
    return 0;
}

static int refuse_name(const struct tree *tree, struct lowering *lowering, const char *name)
{
    static const char *const built_in[] = {"x", "n", "t", "pi"};
    struct suggestion suggestion = {.typed = name};
    if (names_refuse_early_use(lowering->names, name, lowering->error) < 0)
        return -EINVAL;
    if (strcmp(name, "j") == 0 || strcmp(name, "i") == 0)
        return lowering_fail(lowering, "no signal or axis is called '%s'; the imaginary unit is 1j", name);
    for (int i = 0; i < lowering->names->count; i++)
        if (lowering->names->signals[i].is_defined)
            suggestion_offer(&suggestion, lowering->names->signals[i].name);
    for (int i = 0; i < tree->join.result.rank; i++)
        suggestion_offer(&suggestion, tree->join.result.axes[i].label.name);
    for (size_t i = 0; i < ARRAY_LENGTH(built_in); i++)
        suggestion_offer(&suggestion, built_in[i]);
    error_format(lowering->error, -EINVAL, "no signal or axis is called '%.40s'", name);
    return suggestion_append(&suggestion, lowering->error);
}

static int bind_name(const struct tree *tree, struct lowering *lowering, struct term *term)
{
    struct word name = word_of(term);
    if (strcmp(name.text, "pi") == 0) {
        term->number = (struct number){M_PI};
        return bind_number(tree, lowering, term);
    }
    if (strcmp(name.text, "n") == 0 || strcmp(name.text, "t") == 0) {
        term->kind = *name.text == 'n' ? TERM_INDEX : TERM_TIME;
        term->uses_time = true;
        if (term->kind == TERM_TIME && tree->join.result.is_per_record)
            return lowering_fail(lowering, "a sum of the whole record has no time");
        if (term->kind == TERM_TIME && !signal_has_rate(&tree->join.result))
            return lowering_fail(lowering, "t needs the sample rate, and none is known; give one (--rate)");
        return 0;
    }
    int axis = signal_axis_named(&tree->join.result, name.text);
    return axis < 0 ? refuse_name(tree, lowering, name.text) : bind_coordinates(tree, lowering, term, axis);
}

/* As in NumPy, the last axes are matched, and one of length 1 serves any. */
static int bind_array(const struct tree *tree, struct lowering *lowering, struct term *term)
{
    const struct signal *result = &tree->join.result;
    struct coefficients array;
    struct shape shape;
    if (lowering_named_array(lowering, term->text, MOST_CELLS, &array, &shape) < 0)
        return lowering->error->code;
    for (int i = 0; i < shape.rank; i++) {
        int axis = result->rank - shape.rank + i;
        if (shape.lengths[i] == 1)
            continue;
        if (axis < 0)
            return lowering_fail(lowering, "the array has %d axes, but an item has only %d", shape.rank,
                                 result->rank);
        if (shape.lengths[i] != result->axes[axis].length)
            return lowering_fail(lowering,
                                 "the array has %" PRId64 " values along the axis '%s', which has %" PRId64,
                                 shape.lengths[i], result->axes[axis].label.name, result->axes[axis].length);
        term->axes |= 1U << axis;
    }
    term->is_complex = array.is_complex;
    term->values = array.values;
    return 0;
}

/* ---- Operations ---- */

/* The value of a known term at these indices of the result's axes. */
static struct number value_at(const struct term *term, const int *strides, const int64_t *indices)
{
    int64_t cell = 0;
    for (int axis = 0; axis < MOST_AXES; axis++)
        cell += indices[axis] * strides[axis];
    return (struct number){creal(term->values[cell]), cimag(term->values[cell]), term->is_complex};
}

static int compute(const struct tree *tree, struct lowering *lowering, struct term *term)
{
    int strides[MOST_AXES], argument_strides[3][MOST_AXES];
    int64_t count = allocate(tree, lowering, term);
    tree_strides(tree, term->axes, strides);
    for (int i = 0; i < term->argument_count; i++)
        tree_strides(tree, term->arguments[i]->axes, argument_strides[i]);
    for (int64_t cell = 0; cell < count; cell++) {
        int64_t indices[MOST_AXES] = {0}, rest = cell;
        struct number given[3] = {{0}};
        for (int axis = 0; axis < MOST_AXES; axis++) {
            if (strides[axis] == 0)
                continue;
            indices[axis] = rest / strides[axis];
            rest %= strides[axis];
        }
        for (int i = 0; i < term->argument_count; i++)
            given[i] = value_at(term->arguments[i], argument_strides[i], indices);
        if (term->op == OP_WHERE)
            term->values[cell] = complex_of(given[0].re != 0 || given[0].im != 0 ? given[1] : given[2]);
        else
            term->values[cell] = complex_of(formula_apply(term->op, given[0], given[1]));
    }
    return count < 0 ? (int)count : 0;
}

static bool needs_real(enum formula_op op)
{
    return op == OP_REMAINDER || (op >= OP_LESS && op <= OP_GREATER_EQUAL) || op == OP_MINIMUM ||
           op == OP_MAXIMUM || op == OP_ARCTAN2 || op == OP_FLOOR;
}

/* NumPy takes these two short cuts too. */
static void simplify_power(struct term *term)
{
    const struct term *exponent = term->arguments[1];
    if (!term_is_known(exponent) || exponent->axes || exponent->is_complex ||
        (*exponent->values != 2 && *exponent->values != 0.5))
        return;
    term->op = *exponent->values == 2 ? OP_SQUARE : OP_SQRT;
    term->argument_count = 1;
}

static int bind_operation(const struct tree *tree, struct lowering *lowering, struct term *term)
{
    bool has_complex = false;
    if (term->op == OP_POWER)
        simplify_power(term);
    for (int i = 0; i < term->argument_count; i++) {
        const struct term *argument = term->arguments[i];
        term->uses_signal |= argument->uses_signal;
        term->uses_time |= argument->uses_time;
        term->axes |= argument->axes;
        has_complex |= argument->is_complex && !(term->op == OP_WHERE && i == 0);
    }
    if (has_complex && needs_real(term->op))
        return lowering_fail(lowering,
                             "'%s' needs real values, and these are complex; take abs() or real() first",
                             word_of(term).text);
    term->is_complex = has_complex && formula_keeps_complex(term->op);
    return term_is_known(term) ? compute(tree, lowering, term) : 0;
}

static int bind_term(const struct tree *tree, struct lowering *lowering, struct term *term)
{
    switch (term->kind) {
    case TERM_NUMBER:
        return bind_number(tree, lowering, term);
    case TERM_NAME:
        return bind_name(tree, lowering, term);
    case TERM_ARRAY:
        return bind_array(tree, lowering, term);
    case TERM_OPERATION:
        return bind_operation(tree, lowering, term);
    default:
        return 0;
    }
}

int tree_bind(struct tree *tree, struct lowering *lowering)
{
    if (join_signals(tree, lowering) < 0)
        return lowering->error->code;
    for (struct term *term = tree->terms; term < tree->terms + tree->count; term++)
        if (bind_term(tree, lowering, term) < 0)
            return tree_blame(tree, term->at, lowering->error);
    return 0;
}
