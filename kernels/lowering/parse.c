#include "kernels/lowering/parse.h"

#include <stdio.h>
#include <string.h>

#define SPACE " \t\r\n"

void clause_blame(const struct clause *clause, int index, struct error *error)
{
    error_prefix(error, "stage %d, '%s': ", index + 1, clause->quoted);
}

/* Copies the next word to `*to`, and returns where its text ends. Quotes protect spaces and bars. Spaces
 * around `=` and after `,` do not end a word, so `taps = 1, 2` is one. */
static const char *take_word(const char *at, char **to, struct error *error)
{
    while (*at && *at != '|') {
        size_t spaces = strspn(at, SPACE);
        if (spaces && at[spaces] != '=' && !strchr("=,", at[-1]))
            break;
        if (spaces) {
            at += spaces;
        } else if (*at == '"' || *at == '\'') {
            const char *close = strchr(at + 1, *at);
            if (!close) {
                error_format(error, -EINVAL, "the chain has an unclosed %c", *at);
                return NULL;
            }
            *to = mempcpy(*to, at + 1, (size_t)(close - at - 1));
            at = close + 1;
        } else {
            *(*to)++ = *at++;
        }
    }
    *(*to)++ = '\0';
    return at;
}

static int add_argument(struct clause *clause, char *word, struct error *error)
{
    char *equals = strchr(word, '=');
    if (clause->argument_count == MOST_ARGUMENTS)
        return error_set(error, -EINVAL, "'%.40s' has too many parameters", clause->name);
    if (equals)
        *equals = '\0';
    clause->arguments[clause->argument_count++] = (struct argument){word, equals ? equals + 1 : NULL};
    return 0;
}

static void quote(struct clause *clause, const char *start, const char *end)
{
    int room = (int)sizeof clause->quoted - 4;
    snprintf(clause->quoted, sizeof clause->quoted, "%.*s%s", (int)min64(end - start, room), start,
             end - start > room ? "..." : "");
    for (char *c = clause->quoted; *c; c++)
        if (strchr(SPACE, *c))
            *c = ' ';
}

/* Returns the bar or the terminator that ends the clause, or NULL. */
static const char *take_clause(const char *at, char **to, struct clause *clause, struct error *error)
{
    const char *start = at + strspn(at, SPACE), *end = start;
    *clause = (struct clause){0};
    for (at = start; *at && *at != '|'; at = end + strspn(end, SPACE)) {
        char *word = *to;
        end = take_word(at, to, error);
        if (!end || (clause->name && add_argument(clause, word, error) < 0))
            return NULL;
        clause->name = clause->name ? clause->name : word;
    }
    quote(clause, start, end);
    return at;
}

int chain_parse(const char *text, struct parsed_chain *chain, struct error *error)
{
    if (strnlen(text, MOST_CHAIN_BYTES + 1) > MOST_CHAIN_BYTES)
        return error_set(error, -E2BIG, "the chain is past the limit of %d bytes; put long lists in an @file",
                         MOST_CHAIN_BYTES);
    char *to = chain->words;
    for (chain->count = 0; chain->count < MOST_OPERATORS; text++) {
        struct clause *clause = &chain->clauses[chain->count++];
        text = take_clause(text, &to, clause, error);
        if (!text)
            return -EINVAL;
        if (!clause->name && chain->count == 1 && !*text)
            return error_set(error, -EINVAL, "the chain is empty; 'gain factor=1' copies its input");
        if (!clause->name)
            return error_set(error, -EINVAL, "stage %d is empty; each '|' stands between two operators",
                             chain->count);
        if (!*text)
            return 0;
    }
    return error_set(error, -E2BIG, "the chain is past the limit of %d operators", MOST_OPERATORS);
}
