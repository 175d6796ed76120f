#include "syntax/chain.h"

#include <stdio.h>
#include <string.h>

#define FORMULA_OPERATOR "expr"

struct parser {
    const char *at;
    char *to;            /* where the next word goes */
    const char *counted; /* the line of this character is `line` */
    int line;
    struct parsed_chain *chain;
    struct error *error;
};

void chain_blame(int line, const char *what, int index, const char *quoted, struct error *error)
{
    error_prefix(error, "%s %d, '%s': ", what, index + 1, quoted);
    if (line)
        error_prefix(error, "line %d, ", line);
}

/* Returns where the next word starts. `at` is not within a word. */
static const char *skip_blanks(const char *at)
{
    at += strspn(at, SPACE);
    while (*at == '#') {
        at += strcspn(at, "\r\n");
        at += strspn(at, SPACE);
    }
    return at;
}

static bool is_space(char letter)
{
    return letter && strchr(SPACE, letter);
}

static bool ends_clause(char letter)
{
    return !letter || letter == '|' || letter == ';';
}

static int current_line(struct parser *parser)
{
    for (; parser->line && parser->counted < parser->at; parser->counted++)
        parser->line += *parser->counted == '\n';
    return parser->line;
}

/* For an error that has no clause to blame. */
static int blame_line(struct parser *parser)
{
    if (current_line(parser))
        error_prefix(parser->error, "line %d: ", parser->line);
    return parser->error->code;
}

static const char *keep(struct parser *parser, const char *text, size_t length)
{
    char *kept = parser->to;
    parser->to = mempcpy(kept, text, length);
    *parser->to++ = '\0';
    return kept;
}

/* Copies the quoted text at the parser's position, with or without its quotes. */
static int take_quoted(struct parser *parser, bool keeps_quotes)
{
    const char *open = parser->at, *close = strchr(open + 1, *open);
    if (!close) {
        error_format(parser->error, -EINVAL, "the chain has an unclosed %c", *open);
        return blame_line(parser);
    }
    const char *first = keeps_quotes ? open : open + 1, *end = keeps_quotes ? close + 1 : close;
    parser->to = mempcpy(parser->to, first, (size_t)(end - first));
    parser->at = close + 1;
    return 0;
}

/* A file's name may hold a `;`, so within key=@name that ends a statement only before white space. */
static bool ends_word(const struct parser *parser, const char *word)
{
    const char *at = parser->at;
    if (*at != ';' || !at[1] || is_space(at[1]))
        return ends_clause(*at);
    const char *equals = memchr(word, '=', (size_t)(parser->to - word));
    return !equals || equals + 1 == parser->to || equals[1] != '@';
}

/* Quotes protect spaces and bars. Spaces around `=` and after `,` do not end a word, so `taps = 1, 2` is
 * one. NULL on an error. */
static char *take_word(struct parser *parser)
{
    char *word = parser->to;
    while (!ends_word(parser, word)) {
        const char *at = parser->at;
        if (is_space(*at)) {
            const char *next = skip_blanks(at);
            if (*next != '=' && !strchr("=,", at[-1]))
                break;
            parser->at = next;
            if (*next == ';')
                break;
        } else if (*at != '"' && *at != '\'') {
            *parser->to++ = *parser->at++;
        } else if (take_quoted(parser, false) < 0) {
            return NULL;
        }
    }
    *parser->to++ = '\0';
    return word;
}

static int take_arguments(struct parser *parser, struct clause *clause)
{
    for (const char *next; !ends_clause(*(next = skip_blanks(parser->at)));) {
        bool starts_line = memchr(parser->at, '\n', (size_t)(next - parser->at));
        parser->at = next;
        char *word = take_word(parser);
        if (!word)
            return -EINVAL;
        if (clause->argument_count == MOST_ARGUMENTS) {
            error_format(parser->error, -EINVAL, "'%.40s' has too many parameters", clause->name);
            return blame_line(parser);
        }
        char *equals = strchr(word, '=');
        if (equals)
            *equals = '\0';
        clause->arguments[clause->argument_count++] =
            (struct argument){word, equals ? equals + 1 : NULL, starts_line};
    }
    return 0;
}

/* Each run of white space and comments becomes one space. Quotes stay where they enclose an array's name;
 * any others, such as those around a whole formula, mean nothing. */
static int take_formula(struct parser *parser, struct clause *clause)
{
    clause->formula = parser->to;
    if (is_space(*parser->at))
        parser->at = skip_blanks(parser->at);
    while (!ends_clause(*parser->at)) {
        const char *at = parser->at;
        if (is_space(*at) && ends_clause(*skip_blanks(at)))
            break;
        if (is_space(*at)) {
            *parser->to++ = ' ';
            parser->at = skip_blanks(at);
        } else if (*at != '"' && *at != '\'') {
            *parser->to++ = *parser->at++;
        } else if (take_quoted(parser, at[-1] == '@') < 0) {
            return -EINVAL;
        }
    }
    *parser->to++ = '\0';
    return 0;
}

static void quote(struct clause *clause, const char *at, const char *end)
{
    char *to = clause->quoted, *full = to + sizeof clause->quoted - sizeof "...";
    while (at < end && to < full) {
        const char *next = is_space(*at) ? skip_blanks(at) : at + 1;
        if (!is_space(*at) || next < end)
            *to++ = is_space(*at) ? ' ' : *at;
        at = next;
    }
    snprintf(to, sizeof "...", "%s", at < end ? "..." : "");
}

static bool starts_formula(const char *at)
{
    size_t length = strspn(at, NAME_LETTERS);
    return length == strlen(FORMULA_OPERATOR) && strncmp(at, FORMULA_OPERATOR, length) == 0 &&
           (is_space(at[length]) || at[length] == '(');
}

/* Leaves the parser at what ends the clause. */
static int take_clause(struct parser *parser)
{
    struct parsed_chain *chain = parser->chain;
    if (chain->clause_count == MOST_CLAUSES)
        return error_set(parser->error, -E2BIG, "the chain is past the limit of %d operators",
                         MOST_OPERATORS);
    const char *start = parser->at;
    struct clause *clause = &chain->clauses[chain->clause_count++];
    *clause = (struct clause){.line = current_line(parser)};
    if (starts_formula(start)) {
        clause->name = FORMULA_OPERATOR;
        parser->at += strlen(FORMULA_OPERATOR);
        if (take_formula(parser, clause) < 0)
            return -EINVAL;
    } else if (!(clause->name = take_word(parser)) || take_arguments(parser, clause) < 0) {
        return -EINVAL;
    }
    quote(clause, start, parser->at);
    parser->at = skip_blanks(parser->at);
    return 0;
}

/* Any word before the first `=` is taken as a name, so that a bad one can be refused as such. */
static const char *take_name(struct parser *parser)
{
    const char *start = parser->at;
    size_t length = strcspn(start, SPACE "=|;('\"");
    const char *after = is_space(start[length]) ? skip_blanks(start + length) : start + length;
    if (length == 0 || *after != '=')
        return NULL;
    parser->at = skip_blanks(after + 1);
    return keep(parser, start, length);
}

static int refuse_empty(struct parser *parser, const struct statement *statement)
{
    if (statement->name && statement->clause_count == 0)
        error_format(parser->error, -EINVAL, "nothing follows '%.40s ='", statement->name);
    else if (statement->clause_count == 0)
        error_format(parser->error, -EINVAL, "an operator is missing before a '|'");
    else
        error_format(parser->error, -EINVAL, "an operator is missing after '%s |'",
                     statement->clauses[statement->clause_count - 1].quoted);
    return blame_line(parser);
}

static int take_statement(struct parser *parser)
{
    struct parsed_chain *chain = parser->chain;
    if (chain->statement_count == MOST_STATEMENTS)
        return error_set(parser->error, -E2BIG, "the chain is past the limit of %d statements",
                         MOST_STATEMENTS);
    struct statement *statement = &chain->statements[chain->statement_count++];
    const char *start = parser->at;
    *statement = (struct statement){take_name(parser), chain->clauses + chain->clause_count, 0, start};
    for (;; parser->at = skip_blanks(parser->at + 1)) {
        if (ends_clause(*parser->at))
            return refuse_empty(parser, statement);
        if (take_clause(parser) < 0)
            return parser->error->code;
        statement->clause_count++;
        if (*parser->at != '|')
            return 0;
    }
}

int chain_parse(const char *text, struct parsed_chain *chain, struct error *error)
{
    if (strnlen(text, MOST_CHAIN_BYTES + 1) > MOST_CHAIN_BYTES)
        return error_set(error, -E2BIG, "the chain is past the limit of %d bytes; put long lists in an @file",
                         MOST_CHAIN_BYTES);
    struct parser parser = {.at = skip_blanks(text),
                            .to = chain->words,
                            .counted = text,
                            .line = strchr(text, '\n') != NULL,
                            .chain = chain,
                            .error = error};
    chain->statement_count = chain->clause_count = 0;
    while (*parser.at) {
        if (*parser.at == ';')
            parser.at = skip_blanks(parser.at + 1);
        else if (take_statement(&parser) < 0)
            return error->code;
    }
    if (chain->statement_count == 0)
        return error_set(error, -EINVAL, "the chain is empty; 'gain factor=1' copies its input");
    return 0;
}
