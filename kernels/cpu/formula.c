/* Values pass through in chunks, split into real and imaginary arrays of float64, so each common instruction
 * is one vector loop. The others go through formula_apply() a value at a time. */
#include "kernels/stages/formula.h"
#include "kernels/cpu/cpu.h"

#define CHUNK 256
#define EACH for (int i = 0; i < count; i++)

/* `im` is all zeros where the values are real, in a formula that has complex ones at all. */
struct values {
    double re[CHUNK], im[CHUNK];
};

struct machine {
    const struct stage_call *call;
    const struct formula *formula;
    int64_t cells;  /* that it computes for an item */
    int64_t record; /* and the chunk's first value within that record's output: */
    int64_t first;
    int count;
    struct values accumulator, operand, spares[FORMULA_MOST_SPARES];
};

/* ---- Operands ---- */

/* Where each of the chunk's values lies in an operand whose items are `item_cells` apart. */
static void broadcast(const struct machine *machine, const int *strides, int64_t item_cells, int64_t *offsets)
{
    const struct formula *formula = machine->formula;
    int64_t rest = machine->first, offset = 0;
    int indices[FORMULA_AXES];
    for (int axis = formula->rank - 1; axis >= 0; axis--) {
        indices[axis] = (int)(rest % formula->lengths[axis]);
        rest /= formula->lengths[axis];
        offset += (int64_t)indices[axis] * strides[axis];
    }
    offset += rest * item_cells;
    for (int i = 0; i < machine->count; i++) {
        offsets[i] = offset;
        int axis = formula->rank - 1;
        for (; axis >= 0 && ++indices[axis] == formula->lengths[axis]; axis--) {
            indices[axis] = 0;
            offset -= (int64_t)(formula->lengths[axis] - 1) * strides[axis];
        }
        offset += axis >= 0 ? strides[axis] : item_cells;
    }
}

CPU_VECTORIZED static void read_floats(const float *restrict from, bool is_complex, int count,
                                       struct values *restrict to)
{
    if (!is_complex) {
        EACH
            to->re[i] = from[i];
        return;
    }
    EACH {
        to->re[i] = from[2 * i];
        to->im[i] = from[2 * i + 1];
    }
}

static void read_source(const struct machine *machine, const struct instruction *instruction,
                        struct values *to)
{
    const struct stage_call *call = machine->call;
    const struct array *source = &call->sources[instruction->index];
    int64_t item = machine->record * range_count(source->range) + call->out_range.first - source->range.first;
    const float *from = (const float *)source->data + item * item_floats(source->item);
    int parts = format_parts(source->item.format), count = machine->count;
    if (instruction->is_aligned) {
        read_floats(from + machine->first * parts, parts == 2, count, to);
        return;
    }
    int64_t offsets[CHUNK];
    broadcast(machine, instruction->strides, source->item.cells, offsets);
    EACH {
        to->re[i] = from[offsets[i] * parts];
        to->im[i] = from[offsets[i] * parts + parts - 1];
    }
}

static void read_table(const struct machine *machine, const struct instruction *instruction,
                       struct values *to)
{
    const void *table = machine->call->tables + instruction->table;
    const double *wide = table;
    const float *narrow = table;
    int parts = instruction->complex_operand ? 2 : 1, count = machine->count;
    int64_t offsets[CHUNK];
    broadcast(machine, instruction->strides, 0, offsets);
    EACH {
        int64_t re = offsets[i] * parts, im = re + parts - 1;
        to->re[i] = machine->formula->is_wide ? wide[re] : narrow[re];
        to->im[i] = machine->formula->is_wide ? wide[im] : narrow[im];
    }
}

static void read_index(const struct machine *machine, struct values *to)
{
    int64_t offsets[CHUNK];
    int count = machine->count;
    broadcast(machine, (const int[FORMULA_AXES]){0}, 1, offsets);
    EACH
        to->re[i] = (double)(machine->call->out_range.first + offsets[i]);
}

CPU_VECTORIZED static void fill(double *to, double value, int count)
{
    EACH
        to[i] = value;
}

static void fetch(struct machine *machine, const struct instruction *instruction, struct values *to)
{
    bool is_wide = machine->formula->is_wide;
    switch (instruction->operand) {
    case OPERAND_CONSTANT:
        fill(to->re, is_wide ? instruction->wide_re : instruction->re, machine->count);
        if (instruction->complex_operand)
            fill(to->im, is_wide ? instruction->wide_im : instruction->im, machine->count);
        break;
    case OPERAND_SPARE:
        *to = machine->spares[instruction->index];
        break;
    case OPERAND_SOURCE:
        read_source(machine, instruction, to);
        break;
    case OPERAND_TABLE:
        read_table(machine, instruction, to);
        break;
    default:
        read_index(machine, to);
    }
    if (machine->formula->has_complex && !instruction->complex_operand)
        fill(to->im, 0, machine->count);
}

/* ---- Instructions. These two return whether they know the instruction; `out` is `a` or `b`. ---- */

#define CASE(op, statement)                                                                                  \
    case op:                                                                                                 \
        EACH                                                                                                 \
            statement;                                                                                       \
        return true

CPU_VECTORIZED static bool apply_to_reals(enum formula_op op, const double *a, const double *b, double *out,
                                          int count)
{
    switch (op) {
        CASE(OP_ADD, out[i] = a[i] + b[i]);
        CASE(OP_SUBTRACT, out[i] = a[i] - b[i]);
        CASE(OP_MULTIPLY, out[i] = a[i] * b[i]);
        CASE(OP_DIVIDE, out[i] = a[i] / b[i]);
        CASE(OP_LESS, out[i] = a[i] < b[i]);
        CASE(OP_GREATER, out[i] = a[i] > b[i]);
        CASE(OP_NEGATE, out[i] = -a[i]);
        CASE(OP_SQUARE, out[i] = a[i] * a[i]);
        CASE(OP_ABS, out[i] = fabs(a[i]));
        CASE(OP_SQRT, out[i] = sqrt(a[i]));
    default:
        return false;
    }
}

static inline void set(struct values *values, int i, double re, double im)
{
    values->re[i] = re;
    values->im[i] = im;
}

CPU_VECTORIZED static bool apply_to_complex(enum formula_op op, const struct values *a,
                                            const struct values *b, struct values *out, int count)
{
    switch (op) {
        CASE(OP_ADD, set(out, i, a->re[i] + b->re[i], a->im[i] + b->im[i]));
        CASE(OP_SUBTRACT, set(out, i, a->re[i] - b->re[i], a->im[i] - b->im[i]));
        CASE(OP_MULTIPLY, set(out, i, a->re[i] * b->re[i] - a->im[i] * b->im[i],
                              a->re[i] * b->im[i] + a->im[i] * b->re[i]));
        CASE(OP_CONJ, set(out, i, a->re[i], -a->im[i]));
        CASE(OP_REAL, set(out, i, a->re[i], 0));
        CASE(OP_IMAG, set(out, i, a->im[i], 0));
    default:
        return false;
    }
}

static void apply(struct machine *machine, const struct instruction *instruction)
{
    struct values *out = &machine->accumulator;
    bool is_swapped = instruction->is_swapped;
    const struct values *a = is_swapped ? &machine->operand : out, *b = is_swapped ? out : &machine->operand;
    bool a_is_complex = is_swapped ? instruction->complex_operand : instruction->is_complex;
    bool b_is_complex = is_swapped ? instruction->is_complex : instruction->complex_operand;
    bool is_complex = a_is_complex || b_is_complex;
    int count = machine->count;
    if (is_complex ? apply_to_complex(instruction->op, a, b, out, count)
                   : apply_to_reals(instruction->op, a->re, b->re, out->re, count))
        return;
    EACH {
        struct number result =
            formula_apply(instruction->op, (struct number){a->re[i], a->im[i], a_is_complex},
                          (struct number){b->re[i], b->im[i], b_is_complex});
        set(out, i, result.re, result.im);
    }
}

static void choose(struct machine *machine, const struct instruction *instruction)
{
    const double *condition = machine->spares[instruction->condition].re;
    int count = machine->count;
    EACH
        if (condition[i] != 0)
            set(&machine->accumulator, i, machine->operand.re[i], machine->operand.im[i]);
}

CPU_VECTORIZED static void write_floats(const struct values *restrict from, bool is_complex, int64_t stride,
                                        int count, float *restrict to)
{
    EACH
        to[i * stride] = format_same_nan((float)from->re[i]);
    if (is_complex)
        EACH
            to[i * stride + 1] = format_same_nan((float)from->im[i]);
}

static void give(const struct machine *machine, int index)
{
    const struct stage_call *call = machine->call;
    int64_t parts = format_parts(call->stage->out.format), width = machine->formula->width;
    float *record = cpu_output(call, machine->record, call->out_range.first);
    write_floats(&machine->accumulator, parts == 2, width * parts, machine->count,
                 record + (machine->first * width + index) * parts);
}

static void run_chunk(struct machine *machine)
{
    const struct instruction *instruction = formula_instructions(machine->call);
    for (int left = machine->formula->count; left > 0; left--, instruction++) {
        if (instruction->operand != OPERAND_NONE)
            fetch(machine, instruction,
                  instruction->op == OP_LOAD ? &machine->accumulator : &machine->operand);
        if (instruction->op == OP_SAVE)
            machine->spares[instruction->index] = machine->accumulator;
        else if (instruction->op == OP_GIVE)
            give(machine, instruction->index);
        else if (instruction->op == OP_WHERE)
            choose(machine, instruction);
        else if (instruction->op != OP_LOAD)
            apply(machine, instruction);
    }
}

int formula_cpu(struct cpu *cpu, const struct stage_call *call)
{
    struct machine *machine = cpu_area_reserve(&cpu->scratch, sizeof *machine);
    if (!machine)
        return -ENOMEM;
    memset(machine, 0, offsetof(struct machine, spares));
    machine->call = call;
    machine->formula = formula_of(call->stage);
    machine->cells = call->stage->out.cells / machine->formula->width;
    int64_t total = range_count(call->out_range) * machine->cells;
    for (machine->record = 0; machine->record < call->records; machine->record++) {
        for (machine->first = 0; machine->first < total && cpu_goes_on(cpu); machine->first += CHUNK) {
            machine->count = (int)min64(CHUNK, total - machine->first);
            run_chunk(machine);
        }
    }
    return 0;
}
