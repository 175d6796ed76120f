/* Turns a bound tree into instructions. A part that depends on the time but on no signal becomes a *wide*
 * stage of its own, in float64, which the main one then reads as it reads a signal. */
#include <complex.h>
#include <float.h>
#include <stdlib.h>

#include "kernels/formula/tree.h"

#define MOST_INSTRUCTIONS (4 * MOST_TERMS)
#define ALL_AXES ((1U << MOST_AXES) - 1)

struct emitter {
    struct tree *tree;
    struct lowering *lowering;
    struct formula formula;
    unsigned axes; /* of the result, that this stage computes along */
    struct instruction instructions[MOST_INSTRUCTIONS];
    bool is_complex; /* the accumulator */
    int spares_taken;
};

/* Where an argument is to be found. */
struct location {
    struct term *term;
    int spare; /* or NONE */
};

#define NONE (-1)

static int emit_stage(struct tree *tree, struct lowering *lowering, struct term *term, bool is_wide);

static void add(struct emitter *emitter, struct instruction instruction)
{
    assert(emitter->formula.count < MOST_INSTRUCTIONS);
    instruction.is_complex = emitter->is_complex;
    emitter->instructions[emitter->formula.count++] = instruction;
}

/* ---- Operands ---- */

/* Whether an instruction can take the term as it is. */
static bool is_operand(const struct emitter *emitter, const struct term *term)
{
    if (emitter->formula.is_wide)
        return term_is_known(term) || term->kind == TERM_INDEX;
    return !term->uses_signal || term->kind == TERM_SIGNAL;
}

/* The strides of an array over the term's axes, along those of this stage. */
static int64_t strides_of(const struct emitter *emitter, const struct term *term, int *strides)
{
    int all[MOST_AXES], count = 0;
    int64_t cells = tree_strides(emitter->tree, term->axes, all);
    for (int axis = 0; axis < MOST_AXES; axis++)
        if (emitter->axes >> axis & 1)
            strides[count++] = all[axis];
    return cells;
}

static struct instruction with_constant(enum formula_op op, double complex value)
{
    return (struct instruction){.op = (uint8_t)op,
                                .operand = OPERAND_CONSTANT,
                                .re = (float)creal(value),
                                .im = (float)cimag(value),
                                .wide_re = creal(value),
                                .wide_im = cimag(value)};
}

static void check_constant(const struct emitter *emitter, const struct term *term)
{
    double size = cabs(*term->values);
    if (!emitter->formula.is_wide && isfinite(size) && size != 0 && (size > FLT_MAX || size < FLT_MIN))
        lowering_warn(emitter->lowering, "%g is outside the range of float32, in which it meets the signal",
                      size);
}

static int read_table(struct emitter *emitter, const struct term *term, struct instruction *instruction)
{
    struct program *program = &emitter->lowering->program;
    struct coefficients values = {term->values, strides_of(emitter, term, instruction->strides),
                                  term->is_complex};
    instruction->operand = OPERAND_TABLE;
    if (!emitter->formula.is_wide)
        return program_table_of(program, &values, &instruction->table);
    double *table =
        (double *)program_table(program, values.count * (values.is_complex ? 4 : 2), &instruction->table);
    for (int64_t i = 0; table && i < values.count; i++) {
        *table++ = creal(values.values[i]);
        if (values.is_complex)
            *table++ = cimag(values.values[i]);
    }
    return table ? 0 : program->error->code;
}

static int read_wide_stage(struct emitter *emitter, struct term *term, struct instruction *instruction)
{
    struct lowering *lowering = emitter->lowering;
    int strides[MOST_AXES];
    if (emit_stage(emitter->tree, lowering, term, true) < 0)
        return lowering->error->code;
    int source = join_source(lowering, &emitter->tree->join, lowering->program.current);
    if (source < 0)
        return tree_blame(emitter->tree, term->at, lowering->error);
    strides_of(emitter, term, strides);
    join_read_source(instruction, &emitter->formula, source, strides);
    return 0;
}

/* Adds `instruction`, with what is at `from` as its operand. */
static int add_with(struct emitter *emitter, struct instruction instruction, struct location from)
{
    struct term *term = from.term;
    int status = 0;
    if (from.spare != NONE) {
        instruction.operand = OPERAND_SPARE;
        instruction.index = (uint8_t)from.spare;
    } else if (term->kind == TERM_SIGNAL) {
        join_read_source(&instruction, &emitter->formula, term->member->source, term->member->strides);
    } else if (term->uses_time && !emitter->formula.is_wide) {
        status = read_wide_stage(emitter, term, &instruction);
    } else if (term->kind == TERM_INDEX) {
        instruction.operand = OPERAND_INDEX;
    } else if (term->axes) {
        status = read_table(emitter, term, &instruction);
    } else {
        struct instruction constant = with_constant(instruction.op, *term->values);
        constant.condition = instruction.condition;
        constant.is_swapped = instruction.is_swapped;
        instruction = constant;
        check_constant(emitter, term);
    }
    instruction.complex_operand = term->is_complex;
    add(emitter, instruction);
    return status;
}

static int load(struct emitter *emitter, struct location from)
{
    int status = add_with(emitter, (struct instruction){.op = OP_LOAD}, from);
    emitter->is_complex = from.term->is_complex;
    return status;
}

static int save(struct emitter *emitter)
{
    add(emitter, (struct instruction){.op = OP_SAVE, .index = (uint8_t)emitter->spares_taken});
    return emitter->spares_taken++;
}

/* ---- Operations ---- */

/* Lists the arguments that have to pass through the accumulator, and returns how many there are. Those that
 * take more spares come first, while more are free, so a formula of N terms takes only about log N. */
static int order_arguments(const struct emitter *emitter, const struct term *term, int *order)
{
    int count = 0;
    for (int i = 0; i < term->argument_count; i++) {
        if (is_operand(emitter, term->arguments[i]) && !(term->op == OP_WHERE && i == 0))
            continue;
        int at = count++;
        for (; at > 0 && term->arguments[order[at - 1]]->spares < term->arguments[i]->spares; at--)
            order[at] = order[at - 1];
        order[at] = i;
    }
    return count;
}

static void count_spares(const struct emitter *emitter, struct term *term)
{
    int order[3];
    term->spares = 0;
    if (is_operand(emitter, term))
        return;
    for (int i = 0; i < term->argument_count; i++)
        count_spares(emitter, term->arguments[i]);
    int count = order_arguments(emitter, term, order);
    for (int i = 0; i < count; i++)
        term->spares = (int)max64(term->spares, term->arguments[order[i]]->spares + i);
    if (term->op == OP_WHERE)
        term->spares = (int)max64(term->spares, count);
}

static int emit(struct emitter *emitter, struct term *term);

/* Computes the arguments that are no operands. All but the last are saved. That one stays in the
 * accumulator, and `*held` becomes its index, or NONE. */
static int emit_arguments(struct emitter *emitter, const struct term *term, struct location *arguments,
                          int *held)
{
    int order[3], count = order_arguments(emitter, term, order);
    *held = NONE;
    for (int i = 0; i < count; i++) {
        if (*held != NONE)
            arguments[*held].spare = save(emitter);
        *held = order[i];
        if (emit(emitter, term->arguments[*held]) < 0)
            return emitter->lowering->error->code;
        if (term->op == OP_WHERE && *held == 0 && emitter->is_complex) {
            add(emitter, with_constant(OP_NOT_EQUAL, 0));
            emitter->is_complex = false;
        }
    }
    return 0;
}

static int emit_operation(struct emitter *emitter, const struct term *term)
{
    struct location arguments[] = {
        {term->arguments[0], NONE}, {term->arguments[1], NONE}, {term->arguments[2], NONE}};
    struct instruction instruction = {.op = (uint8_t)term->op};
    int held, status = emit_arguments(emitter, term, arguments, &held);
    if (status < 0)
        return status;
    if (term->op == OP_WHERE) {
        if (held != 2) {
            arguments[held].spare = save(emitter);
            status = load(emitter, arguments[2]);
        }
        instruction.condition = (uint8_t)arguments[0].spare;
        return status < 0 ? status : add_with(emitter, instruction, arguments[1]);
    }
    if (held == NONE) {
        held = 0;
        if (load(emitter, arguments[held]) < 0)
            return emitter->lowering->error->code;
    }
    if (term->argument_count == 1) {
        add(emitter, instruction);
        return 0;
    }
    instruction.is_swapped = held == 1;
    return add_with(emitter, instruction, arguments[1 - held]);
}

/* Leaves the term's value in the accumulator. */
static int emit(struct emitter *emitter, struct term *term)
{
    if (is_operand(emitter, term))
        return load(emitter, (struct location){term, NONE});
    int spares_taken = emitter->spares_taken, status = 0;
    if (term->kind == TERM_TIME) {
        add(emitter, (struct instruction){.op = OP_LOAD, .operand = OPERAND_INDEX});
        emitter->is_complex = false;
        add(emitter, with_constant(OP_DIVIDE, ratio_to_double(emitter->tree->join.result.rate)));
    } else {
        status = emit_operation(emitter, term);
    }
    emitter->spares_taken = spares_taken;
    emitter->is_complex = term->is_complex;
    return status;
}

/* ---- Stages ---- */

/* A wide stage reads nothing, and has a source only for its length. So it goes back past any maps, which
 * stay free to be fused into their one reader. */
static int timing_source(const struct emitter *emitter)
{
    const struct stage *stages = emitter->lowering->program.graph.stages;
    int source = emitter->tree->join.sources[0];
    while (stages[source].kind == STAGE_MAP)
        source = stages[source].sources[0];
    return source;
}

static int fill_stage(struct emitter *emitter, struct term *term)
{
    struct join *join = &emitter->tree->join;
    struct formula *formula = &emitter->formula;
    for (int axis = 0; axis < join->result.rank; axis++)
        if (emitter->axes >> axis & 1)
            formula->lengths[formula->rank++] = (int)join->result.axes[axis].length;
    count_spares(emitter, term);
    if (emit(emitter, term) < 0)
        return emitter->lowering->error->code;
    add(emitter, (struct instruction){.op = OP_GIVE});
    int source = timing_source(emitter);
    return formula_append(&emitter->lowering->program, *formula, emitter->instructions,
                          formula->is_wide ? &source : join->sources,
                          formula->is_wide ? 1 : join->source_count, term->is_complex);
}

static int emit_stage(struct tree *tree, struct lowering *lowering, struct term *term, bool is_wide)
{
    struct emitter *emitter = calloc(1, sizeof *emitter);
    if (!emitter)
        return error_out_of_memory(lowering->error);
    emitter->tree = tree;
    emitter->lowering = lowering;
    emitter->formula = (struct formula){.width = 1, .is_wide = is_wide};
    emitter->axes = is_wide ? term->axes : ALL_AXES;
    int status = fill_stage(emitter, term);
    free(emitter);
    return status;
}

int tree_emit(struct tree *tree, struct lowering *lowering)
{
    return emit_stage(tree, lowering, &tree->terms[tree->count - 1], false);
}
