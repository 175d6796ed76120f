/* Python's syntax for expressions, by recursive descent. From the loosest binding to the tightest:
 *
 *     comparison = sum [ ("<" | "<=" | ">" | ">=" | "==" | "!=") sum ]
 *     sum        = product { ("+" | "-") product }
 *     product    = signed { ("*" | "/" | "%") signed }
 *     signed     = ("+" | "-") signed | atom [ "**" signed ]
 *     atom       = NUMBER | NAME | "@" NAME | NAME "(" comparison { "," comparison } ")" | "(" comparison ")"
 *
 * The functions that return a term give NULL on an error. */
#include <stdio.h>

#include "base/quantity.h"
#include "base/suggest.h"
#include "kernels/formula/tree.h"

#define LONGEST_WORD 100

struct parser {
    struct tree *tree;
    const char *at; /* never at a space */
    int nesting;
    struct error *error;
};

struct symbol {
    const char *text;
    enum formula_op op;
};

static const struct symbol comparisons[] = {{"<=", OP_LESS_EQUAL},
                                            {">=", OP_GREATER_EQUAL},
                                            {"==", OP_EQUAL},
                                            {"!=", OP_NOT_EQUAL},
                                            {"<", OP_LESS},
                                            {">", OP_GREATER},
                                            {0}};
static const struct symbol sums[] = {{"+", OP_ADD}, {"-", OP_SUBTRACT}, {0}};
static const struct symbol products[] = {{"*", OP_MULTIPLY}, {"/", OP_DIVIDE}, {"%", OP_REMAINDER}, {0}};

/* `clip` is a maximum and then a minimum. */
static const struct function {
    const char *name;
    enum formula_op op;
    int argument_count;
} functions[] = {
    {"abs", OP_ABS, 1},         {"sqrt", OP_SQRT, 1},       {"exp", OP_EXP, 1},      {"log", OP_LOG, 1},
    {"log10", OP_LOG10, 1},     {"sin", OP_SIN, 1},         {"cos", OP_COS, 1},      {"tanh", OP_TANH, 1},
    {"arctan2", OP_ARCTAN2, 2}, {"angle", OP_ANGLE, 1},     {"real", OP_REAL, 1},    {"imag", OP_IMAG, 1},
    {"conj", OP_CONJ, 1},       {"sign", OP_SIGN, 1},       {"floor", OP_FLOOR, 1},  {"round", OP_ROUND, 1},
    {"minimum", OP_MINIMUM, 2}, {"maximum", OP_MAXIMUM, 2}, {"clip", OP_MAXIMUM, 3}, {"where", OP_WHERE, 3},
    {"isnan", OP_ISNAN, 1},
};

/* What people write out of habit from other languages. */
static const char *const advice[][2] = {
    {"^", "a power is written **"},
    {"//", "write floor(a / b)"},
    {"&", "multiply two conditions for 'and'"},
    {"and ", "multiply two conditions for 'and'"},
    {"or ", "take the maximum of two conditions for 'or'"},
    {"if ", "write where(condition, a, b)"},
    {"~", "write 1 - condition"},
    {"=", "a comparison is written ==, and statements are separated by ';'"},
    {".", "write abs(x) or real(x), with no np. before it or . after it"},
    {"[", "formulas have no indexing; use 'select' or 'delay' first"},
    {")", "it has no '(' before it"},
};

int tree_blame(const struct tree *tree, const char *at, struct error *error)
{
    if (*at)
        error_prefix(error, "at character %d of the formula, '%.16s%s': ", (int)(at - tree->text) + 1, at,
                     strlen(at) > 16 ? "..." : "");
    else
        error_prefix(error, "at the end of the formula: ");
    return error->code;
}

#define fail_at(parser, at, code, ...)                                                                       \
    (error_format((parser)->error, code, __VA_ARGS__), tree_blame((parser)->tree, at, (parser)->error),      \
     (struct term *)NULL)

/* ---- Symbols ---- */

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static void skip(struct parser *parser, size_t length)
{
    parser->at += length;
    parser->at += strspn(parser->at, SPACE);
}

static bool take(struct parser *parser, const char *text)
{
    bool is_next = starts_with(parser->at, text) && !starts_with(parser->at, "//");
    if (is_next)
        skip(parser, strlen(text));
    return is_next;
}

static const struct symbol *take_any(struct parser *parser, const struct symbol *symbols)
{
    for (; symbols->text; symbols++)
        if (take(parser, symbols->text))
            return symbols;
    return NULL;
}

static struct term *refuse(struct parser *parser, const char *expected)
{
    for (size_t i = 0; i < ARRAY_LENGTH(advice); i++)
        if (starts_with(parser->at, advice[i][0]) && (*parser->at != ')' || parser->nesting == 0))
            return fail_at(parser, parser->at, -EINVAL, "%s is expected; %s", expected, advice[i][1]);
    return fail_at(parser, parser->at, -EINVAL, "%s is expected", expected);
}

/* ---- Terms ---- */

static struct term *add(struct parser *parser, struct term term)
{
    struct tree *tree = parser->tree;
    if (tree->count == MOST_TERMS)
        return fail_at(parser, term.at, -E2BIG, "it is past the limit of %d terms", MOST_TERMS);
    tree->terms[tree->count] = term;
    return &tree->terms[tree->count++];
}

/* NULL if either argument is. */
static struct term *add_binary(struct parser *parser, enum formula_op op, struct excerpt text,
                               struct term *left, struct term *right)
{
    if (!left || !right)
        return NULL;
    return add(parser, (struct term){TERM_OPERATION, text.start, text, .op = op, .arguments = {left, right},
                                     .argument_count = 2});
}

static struct term *parse_comparison(struct parser *parser);

/* 2.5e-3, 250k, 5ms or 1j. */
static struct term *parse_number(struct parser *parser)
{
    const char *start = parser->at, *end = start + strspn(start, DIGITS ".");
    if ((*end == 'e' || *end == 'E') && (end[1] == '+' || end[1] == '-'))
        end += 2;
    end += strspn(end, NAME_LETTERS ".");
    char word[LONGEST_WORD];
    bool is_imaginary = end[-1] == 'j' || end[-1] == 'J';
    const char *unit = end[-1] == 's' ? "s" : end[-1] == 'z' ? "Hz" : "";
    double value;
    if (snprintf(word, sizeof word, "%.*s", (int)(end - start) - is_imaginary, start) >= LONGEST_WORD)
        return fail_at(parser, start, -EINVAL, "it is too long for a number");
    if (quantity_parse(word, unit, &value, parser->error) < 0) {
        tree_blame(parser->tree, start, parser->error);
        return NULL;
    }
    skip(parser, (size_t)(end - start));
    struct number number = {is_imaginary ? 0 : value, is_imaginary ? value : 0, is_imaginary};
    return add(parser, (struct term){TERM_NUMBER, start, .number = number});
}

static const struct function *find_function(struct parser *parser, struct excerpt name)
{
    char word[LONGEST_WORD];
    struct suggestion suggestion = {.typed = word};
    snprintf(word, sizeof word, "%.*s", (int)name.length, name.start);
    for (const struct function *function = functions; function < functions + ARRAY_LENGTH(functions);
         function++) {
        if (strcmp(word, function->name) == 0)
            return function;
        suggestion_offer(&suggestion, function->name);
    }
    if (strcmp(word, "max") == 0 || strcmp(word, "min") == 0) {
        error_format(
            parser->error, -EINVAL,
            "unknown function '%s'; %simum(a, b) compares two values, and the operator 'reduce' an axis",
            word, word);
    } else {
        error_format(parser->error, -EINVAL, "unknown function '%.40s'", word);
        suggestion_append(&suggestion, parser->error);
    }
    tree_blame(parser->tree, name.start, parser->error);
    return NULL;
}

/* After the opening bracket. */
static struct term *parse_call(struct parser *parser, struct excerpt name)
{
    const struct function *function = find_function(parser, name);
    if (!function)
        return NULL;
    struct term call = {TERM_OPERATION, name.start, name, .op = function->op};
    bool has_more = *parser->at != ')';
    for (; has_more && call.argument_count < function->argument_count; has_more = take(parser, ","))
        if (!(call.arguments[call.argument_count++] = parse_comparison(parser)))
            return NULL;
    if (!has_more && !take(parser, ")"))
        return refuse(parser, call.argument_count < function->argument_count ? "','" : "')'");
    if (has_more || call.argument_count < function->argument_count)
        return fail_at(parser, name.start, -EINVAL, "%s takes %d argument%s", function->name,
                       function->argument_count, function->argument_count > 1 ? "s" : "");
    if (strcmp(function->name, "clip") != 0)
        return add(parser, call);
    struct term *raised = add_binary(parser, OP_MAXIMUM, name, call.arguments[0], call.arguments[1]);
    return add_binary(parser, OP_MINIMUM, name, raised, call.arguments[2]);
}

static struct term *parse_atom(struct parser *parser)
{
    const char *start = parser->at;
    struct excerpt name = {start, strspn(start, NAME_LETTERS)};
    if (strspn(start + (*start == '.'), DIGITS))
        return parse_number(parser);
    if (*start == '@') {
        skip(parser, (size_t)(formula_array_name(start, &name) - start));
        return name.length
                   ? add(parser, (struct term){TERM_ARRAY, start, name})
                   : fail_at(parser, start, -EINVAL, "a name is expected; write a path as @'../w.npy'");
    }
    if (name.length) {
        skip(parser, name.length);
        return take(parser, "(") ? parse_call(parser, name)
                                 : add(parser, (struct term){TERM_NAME, start, name});
    }
    if (!take(parser, "("))
        return refuse(parser, "a value");
    struct term *inner = parse_comparison(parser);
    return !inner || take(parser, ")") ? inner : refuse(parser, "')'");
}

static struct term *parse_signed(struct parser *parser);

static struct term *parse_power(struct parser *parser)
{
    struct term *base = parse_atom(parser);
    struct excerpt symbol = {parser->at, 2};
    return base && take(parser, "**") ? add_binary(parser, OP_POWER, symbol, base, parse_signed(parser))
                                      : base;
}

/* Every way of nesting comes through here. */
static struct term *parse_signed(struct parser *parser)
{
    const char *start = parser->at;
    if (parser->nesting > MOST_NESTING)
        return fail_at(parser, start, -E2BIG, "it is past the limit of %d levels of nesting", MOST_NESTING);
    parser->nesting++;
    const struct symbol *sign = take_any(parser, sums);
    struct term *term = sign ? parse_signed(parser) : parse_power(parser);
    parser->nesting--;
    if (!term || !sign || sign->op == OP_ADD)
        return term;
    return add(
        parser,
        (struct term){
            TERM_OPERATION, start, {start, 1}, .op = OP_NEGATE, .arguments = {term}, .argument_count = 1});
}

/* Operands with any of `symbols` between them, which bind from the left. */
static struct term *parse_row(struct parser *parser, const struct symbol *symbols,
                              struct term *(*parse_operand)(struct parser *))
{
    struct term *left = parse_operand(parser);
    while (left) {
        const char *at = parser->at;
        const struct symbol *symbol = take_any(parser, symbols);
        if (!symbol)
            break;
        left = add_binary(parser, symbol->op, (struct excerpt){at, 1}, left, parse_operand(parser));
    }
    return left;
}

static struct term *parse_product(struct parser *parser)
{
    return parse_row(parser, products, parse_signed);
}

static struct term *parse_comparison(struct parser *parser)
{
    struct term *left = parse_row(parser, sums, parse_product);
    const char *at = parser->at;
    const struct symbol *symbol = left ? take_any(parser, comparisons) : NULL;
    if (!symbol)
        return left;
    struct term *term = add_binary(parser, symbol->op, (struct excerpt){at, strlen(symbol->text)}, left,
                                   parse_row(parser, sums, parse_product));
    at = parser->at;
    if (term && take_any(parser, comparisons))
        return fail_at(parser, at, -EINVAL, "comparisons cannot be chained; write (a < b) * (b < c)");
    return term;
}

int tree_parse(struct tree *tree, const char *text, struct error *error)
{
    struct parser parser = {.tree = tree, .at = text, .error = error};
    tree->text = text;
    tree->count = 0;
    skip(&parser, 0);
    struct term *whole = parse_comparison(&parser);
    if (whole && *parser.at)
        whole = refuse(&parser, "an operator such as *, or a ';' before the next statement,");
    assert(!whole || whole == &tree->terms[tree->count - 1]);
    return whole ? 0 : error->code;
}
