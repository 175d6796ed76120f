#include "kernels/ops/table.h"
#include "kernels/plan/compiler.h"

static void blame(const struct clause *clause, const char *what, int index, struct error *error)
{
    chain_blame(clause->line, what, index, clause->quoted, error);
}

/* The signal that the statement's first word names, if that is no operator. A user's name wins. */
static const struct named_signal *head_of(const struct compiler *compiler, const struct statement *statement)
{
    const struct clause *head = statement->clauses;
    bool is_bare = head->argument_count == 0 && (!head->formula || !*head->formula);
    return is_bare ? names_find(&compiler->names, head->name) : NULL;
}

/* ---- What can be refused before any filter is designed ---- */

static int refuse_unknown(const struct compiler *compiler, const struct clause *clause, bool is_head,
                          struct error *error)
{
    const struct names *names = &compiler->names;
    struct suggestion suggestion = {.typed = clause->name};
    if (names_find(names, clause->name))
        return error_set(error, -EINVAL,
                         is_head
                             ? "'%s' is a signal, and takes no parameters; is a '|' missing?"
                             : "'%s' is a signal, and only an operator can follow a '|'; join it with 'expr' "
                               "or 'stack', or start a statement with it",
                         clause->name);
    if (!is_head && clause[-1].formula && *clause->name == '(')
        return error_set(error, -EINVAL, "a '|' ends a formula; write maximum(a, b) for 'or'");
    if (is_head && names_refuse_early_use(names, clause->name, error) < 0)
        return -EINVAL;
    bool may_be_signal = is_head && clause->argument_count == 0;
    for (int i = 1; may_be_signal && i < names->count; i++)
        if (names->signals[i].is_defined)
            suggestion_offer(&suggestion, names->signals[i].name);
    op_find(&suggestion, error);
    if (may_be_signal && compiler->chain.clause_count > 1)
        error_prefix(error, "no signal has that name, and it is an ");
    return -EINVAL;
}

/* A word that is no parameter may start what was meant to come next. */
static int refuse_run_on(const struct op *op, const struct clause *clause, struct error *error)
{
    for (const struct argument *argument = clause->arguments;
         argument < clause->arguments + clause->argument_count; argument++) {
        if (op_find_param(op, argument->key))
            continue;
        if (!argument->value && op_named(argument->key))
            return error_set(error, -EINVAL, "a '|' is missing before '%s'", argument->key);
        if (argument->starts_line &&
            (!argument->value || op_named(argument->value) || argument->value[0] == '\0'))
            return error_set(error, -EINVAL,
                             "a ';' is missing before '%.40s'; a new line does not end a statement",
                             argument->key);
        break;
    }
    return 0;
}

static int check_operators(struct compiler *compiler, const struct statement *statement, int *count)
{
    struct error *error = compiler->lowering.error;
    for (int i = head_of(compiler, statement) ? 1 : 0; i < statement->clause_count; i++, ++*count) {
        const struct clause *clause = &statement->clauses[i];
        const struct op *op = op_named(clause->name);
        if (*count == MOST_OPERATORS)
            return error_set(error, -E2BIG, "the chain is past the limit of %d operators", MOST_OPERATORS);
        if ((op ? refuse_run_on(op, clause, error) : refuse_unknown(compiler, clause, i == 0, error)) < 0 ||
            args_check(op, clause, error) < 0) {
            blame(clause, "operator", *count, error);
            return error->code;
        }
    }
    return 0;
}

/* `defined[i]` becomes the name of statement i, or NULL. All of them are left undefined. */
static int check_statements(struct compiler *compiler, struct named_signal **defined)
{
    const struct parsed_chain *chain = &compiler->chain;
    struct error *error = compiler->lowering.error;
    for (int i = 0; i < chain->statement_count; i++) {
        const struct statement *statement = &chain->statements[i];
        if (statement->name && !(defined[i] = names_declare(&compiler->names, statement->name, error))) {
            blame(statement->clauses, "statement", i, error);
            return error->code;
        }
    }
    for (int i = 0, count = 0; i < chain->statement_count; i++) {
        if (check_operators(compiler, &chain->statements[i], &count) < 0)
            return error->code;
        if (defined[i])
            defined[i]->is_defined = true;
    }
    for (int i = 0; i < chain->statement_count; i++)
        if (defined[i])
            defined[i]->is_defined = false;
    return 0;
}

/* ---- Lowering ---- */

static int lower_operator(struct compiler *compiler, const struct clause *clause)
{
    struct lowering *lowering = &compiler->lowering;
    struct program *program = &lowering->program;
    int index = compiler->plan->operator_count;
    struct plan_operator *record = &compiler->plan->operators[index];
    int64_t table_bytes = program->table_bytes;
    record->input_rate_hz = ratio_to_double(lowering->signal.rate);
    program->owner = index;
    if (op_apply(op_named(clause->name), clause, lowering) < 0) {
        blame(clause, "operator", index, lowering->error);
        return lowering->error->code;
    }
    program_forget_coefficients(program);
    assert(signal_cells(&lowering->signal) == program->item.cells);
    memcpy(record->text, clause->quoted, sizeof record->text);
    error_flatten(record->text);
    record->line = clause->line;
    record->plain_stage = program->current;
    record->table_bytes = program->table_bytes - table_bytes;
    record->signal = lowering->signal;
    compiler->plan->operator_count++;
    return 0;
}

static int lower_statement(struct compiler *compiler, const struct statement *statement)
{
    struct lowering *lowering = &compiler->lowering;
    struct plan *plan = compiler->plan;
    const struct named_signal *head = head_of(compiler, statement),
                              *start = head ? head : compiler->names.signals;
    int first = plan->operator_count;
    program_select(&lowering->program, start->stage);
    lowering->signal = start->signal;
    for (int i = head ? 1 : 0; i < statement->clause_count; i++)
        if (lower_operator(compiler, &statement->clauses[i]) < 0)
            return lowering->error->code;

    const char *name = statement->name ? statement->name : "";
    compiler->last = (struct named_signal){name, true, lowering->program.current, lowering->signal};
    if (plan->operator_count == first)
        return 0;
    if (head || compiler->chain.statement_count > 1)
        snprintf(plan->operators[first].reads, SIGNAL_NAME_BYTES, "%s", start->name);
    snprintf(plan->operators[plan->operator_count - 1].defines, SIGNAL_NAME_BYTES, "%s", name);
    return 0;
}

int compiler_add_statements(struct compiler *compiler)
{
    struct named_signal *defined[MOST_STATEMENTS] = {NULL};
    if (check_statements(compiler, defined) < 0)
        return compiler->lowering.error->code;
    for (int i = 0; i < compiler->chain.statement_count; i++) {
        if (lower_statement(compiler, &compiler->chain.statements[i]) < 0)
            return compiler->lowering.error->code;
        if (defined[i])
            *defined[i] = compiler->last;
    }
    return 0;
}
