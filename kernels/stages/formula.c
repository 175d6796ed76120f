#include "kernels/stages/formula.h"

#include <complex.h>

#include "kernels/graph/program.h"

#define MOST_MULTIPLIED_POWER 100 /* NumPy raises complex values to smaller whole powers by multiplying */

/* ---- The stage ---- */

static double flops_of(const struct instruction *instruction)
{
    enum formula_op op = instruction->op;
    bool is_slow =
        op == OP_REMAINDER || op == OP_POWER || op == OP_ARCTAN2 || (op >= OP_EXP && op <= OP_ANGLE);
    return (is_slow ? 100 : 6) * (instruction->is_complex || instruction->complex_operand ? 3 : 1);
}

int formula_append(struct program *program, struct formula formula, const struct instruction *instructions,
                   const int *sources, int source_count, bool is_complex)
{
    int64_t cells = formula.width;
    double flops = 0;
    assert(source_count >= 1 && source_count <= MOST_SOURCES);
    for (int i = 0; i < formula.rank; i++)
        cells = multiply_saturating(cells, formula.lengths[i]);
    for (const struct instruction *at = instructions; at < instructions + formula.count; at++) {
        flops += flops_of(at);
        formula.has_complex |= at->is_complex || at->complex_operand;
        if (at->op == OP_SAVE)
            formula.spares = (int)max64(formula.spares, at->index + 1);
    }
    assert(formula.spares <= FORMULA_MOST_SPARES);

    size_t bytes = (size_t)formula.count * sizeof *instructions;
    program_select(program, sources[0]);
    struct stage *stage = program_append(program, STAGE_FORMULA, reach_identity(), cells, is_complex);
    float *table =
        stage ? program_table(program, (int64_t)(bytes / sizeof(float)), &formula.instructions) : NULL;
    if (!table)
        return program->error->code;
    memcpy(table, instructions, bytes);
    *(struct formula *)stage->parameters = formula;
    for (stage->source_count = 0; stage->source_count < source_count; stage->source_count++)
        stage->sources[stage->source_count] = (uint8_t)sources[stage->source_count];
    stage->flops = (formula.is_wide ? 4 : 1) * flops / formula.width;
    if (formula.is_wide)
        stage_note(stage, "a part that depends on time alone, in float64");
    return 0;
}

/* ---- What the instructions mean ---- */

/* With the sign of the divisor, as in Python. */
static double floored_remainder(double a, double b)
{
    double rest = fmod(a, b);
    if (rest == 0)
        return copysign(0, b);
    return (rest < 0) != (b < 0) ? rest + b : rest;
}

static double apply_real(enum formula_op op, double a, double b)
{
    switch (op) {
    case OP_ADD:
        return a + b;
    case OP_SUBTRACT:
        return a - b;
    case OP_MULTIPLY:
        return a * b;
    case OP_DIVIDE:
        return a / b;
    case OP_REMAINDER:
        return floored_remainder(a, b);
    case OP_POWER:
        return pow(a, b);
    case OP_LESS:
        return a < b;
    case OP_LESS_EQUAL:
        return a <= b;
    case OP_GREATER:
        return a > b;
    case OP_GREATER_EQUAL:
        return a >= b;
    case OP_EQUAL:
        return a == b;
    case OP_NOT_EQUAL:
        return a != b;
    case OP_MINIMUM:
        return a < b || isnan(a) ? a : b;
    case OP_MAXIMUM:
        return a > b || isnan(a) ? a : b;
    case OP_ARCTAN2:
        return atan2(a, b);
    case OP_NEGATE:
        return -a;
    case OP_SQUARE:
        return a * a;
    case OP_ABS:
        return fabs(a);
    case OP_SQRT:
        return sqrt(a);
    case OP_EXP:
        return exp(a);
    case OP_LOG:
        return log(a);
    case OP_LOG10:
        return log10(a);
    case OP_SIN:
        return sin(a);
    case OP_COS:
        return cos(a);
    case OP_TANH:
        return tanh(a);
    case OP_ANGLE:
        return atan2(0, a);
    case OP_IMAG:
        return 0;
    case OP_SIGN:
        return isnan(a) ? a : (a > 0) - (a < 0);
    case OP_FLOOR:
        return floor(a);
    case OP_ROUND:
        return rint(a);
    case OP_ISNAN:
        return isnan(a) != 0;
    default:
        assert(op == OP_REAL || op == OP_CONJ);
        return a;
    }
}

static double complex complex_of(struct number value)
{
    double parts[2] = {value.re, value.is_complex ? value.im : 0};
    double complex result;
    memcpy(&result, parts, sizeof result);
    return result;
}

/* C's own product looks for infinities in a result of NaN, and NumPy's does not. */
static double complex product(double complex a, double complex b)
{
    return complex_of((struct number){creal(a) * creal(b) - cimag(a) * cimag(b),
                                      creal(a) * cimag(b) + cimag(a) * creal(b), true});
}

static double complex complex_power(double complex base, double complex exponent)
{
    double whole = fabs(creal(exponent));
    if (cimag(exponent) != 0 || whole != floor(whole) || whole >= MOST_MULTIPLIED_POWER)
        return base == 0 && creal(exponent) > 0 ? 0 : cpow(base, exponent);
    double complex result = 1;
    for (int left = (int)whole; left > 0; left /= 2, base = product(base, base))
        if (left % 2)
            result = product(result, base);
    return creal(exponent) < 0 ? 1 / result : result;
}

static double complex apply_complex(enum formula_op op, struct number first, struct number second)
{
    double complex a = complex_of(first), b = complex_of(second);
    switch (op) {
    case OP_ADD:
        return a + b;
    case OP_SUBTRACT:
        return a - b;
    case OP_MULTIPLY:
        return product(a, b);
    case OP_DIVIDE:
        return second.is_complex ? a / b : a / second.re;
    case OP_POWER:
        return complex_power(a, b);
    case OP_EQUAL:
        return a == b;
    case OP_NOT_EQUAL:
        return a != b;
    case OP_NEGATE:
        return -a;
    case OP_SQUARE:
        return product(a, a);
    case OP_ABS:
        return cabs(a);
    case OP_SQRT:
        return csqrt(a);
    case OP_EXP:
        return cexp(a);
    case OP_LOG:
        return clog(a);
    case OP_LOG10:
        return clog(a) * M_LOG10E;
    case OP_SIN:
        return csin(a);
    case OP_COS:
        return ccos(a);
    case OP_TANH:
        return ctanh(a);
    case OP_ANGLE:
        return carg(a);
    case OP_REAL:
        return creal(a);
    case OP_IMAG:
        return cimag(a);
    case OP_CONJ:
        return conj(a);
    case OP_SIGN:
        return a == 0 ? 0 : a / cabs(a);
    case OP_ROUND:
        return complex_of((struct number){rint(creal(a)), rint(cimag(a)), true});
    default:
        assert(op == OP_ISNAN);
        return isnan(creal(a)) || isnan(cimag(a));
    }
}

struct number formula_apply(enum formula_op op, struct number a, struct number b)
{
    if (!a.is_complex && (op >= OP_NEGATE || !b.is_complex))
        return (struct number){apply_real(op, a.re, b.re), 0, false};
    double complex result = apply_complex(op, a, b);
    return (struct number){creal(result), cimag(result), formula_keeps_complex(op)};
}
