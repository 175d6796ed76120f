#include "kernels/ops/composite.h"

#include <stdarg.h>
#include <stdlib.h>

#include "kernels/ops/table.h"

#define MOST_TEXT_BYTES 2048

struct composite {
    struct parsed_chain chain;
    struct names names;
};

static void define(struct names *names, const char *name, int stage, const struct signal *signal)
{
    names->signals[names->count++] = (struct named_signal){name, true, stage, *signal};
}

/* Warnings quote `typed`, the operator that the user wrote. */
static int lower_statement(struct lowering *lowering, struct names *names, const struct statement *statement,
                           const struct clause *typed)
{
    const struct named_signal *head = names_find(names, statement->clauses->name),
                              *start = head ? head : names->signals;
    program_select(&lowering->program, start->stage);
    lowering->signal = start->signal;
    for (int i = head ? 1 : 0; i < statement->clause_count; i++) {
        struct clause *clause = &statement->clauses[i];
        const struct op *op = op_named(clause->name);
        assert(op && args_check(op, clause, lowering->error) == 0);
        memcpy(clause->quoted, typed->quoted, sizeof clause->quoted);
        clause->line = typed->line;
        if (op_apply(op, clause, lowering) < 0)
            return lowering->error->code;
    }
    if (statement->name)
        define(names, statement->name, lowering->program.current, &lowering->signal);
    return 0;
}

/* `*signal` is what the text sees as its input, and becomes its result. */
PRINTF_LIKE(4, 0)
static int lower_text(struct lowering *lowering, struct signal *signal, const struct named_signal *other,
                      const char *format, va_list arguments)
{
    char text[MOST_TEXT_BYTES];
    int length = vsnprintf(text, sizeof text, format, arguments);
    assert(length < MOST_TEXT_BYTES);
    struct composite *composite = malloc(sizeof *composite);
    if (!composite)
        return error_out_of_memory(lowering->error);
    composite->names.count = 0;
    define(&composite->names, MAIN_INPUT, lowering->program.current, signal);
    if (other)
        define(&composite->names, "other", other->stage, &other->signal);

    struct lowering inner = *lowering;
    inner.names = &composite->names;
    int status = chain_parse(text, &composite->chain, lowering->error);
    for (int i = 0; status == 0 && i < composite->chain.statement_count; i++)
        status =
            lower_statement(&inner, &composite->names, &composite->chain.statements[i], lowering->clause);
    lowering->program = inner.program;
    *signal = inner.signal;
    free(composite);
    return status;
}

static struct signal seen_as(const struct lowering *lowering, const struct axis *axes, int rank)
{
    struct signal signal = lowering->signal;
    signal.rank = rank;
    memcpy(signal.axes, axes, (size_t)rank * sizeof *axes);
    return signal;
}

int composite_lower(struct lowering *lowering, const char *format, ...)
{
    struct axis cells = {{"cell", AXIS_INDEX, 1}, lowering->program.item.cells};
    struct signal signal = seen_as(lowering, &cells, 1);
    va_list arguments;
    va_start(arguments, format);
    int status = lower_text(lowering, &signal, NULL, format, arguments);
    va_end(arguments);
    return status;
}

int composite_lower_as(struct lowering *lowering, const struct axis *axes, int rank, const char *format, ...)
{
    struct signal signal = seen_as(lowering, axes, rank);
    va_list arguments;
    va_start(arguments, format);
    int status = lower_text(lowering, &signal, NULL, format, arguments);
    va_end(arguments);
    return status;
}

int composite_lower_with(struct lowering *lowering, const struct named_signal *other, const char *format, ...)
{
    struct signal signal = lowering->signal;
    va_list arguments;
    va_start(arguments, format);
    int status = lower_text(lowering, &signal, other, format, arguments);
    va_end(arguments);
    lowering->signal.rank = signal.rank;
    memcpy(lowering->signal.axes, signal.axes, sizeof signal.axes);
    return status;
}
