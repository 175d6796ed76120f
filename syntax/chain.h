/* The syntax of a chain. What its words mean is the planner's business.
 *
 *     chain     = statement { ";" statement }
 *     statement = [ NAME "=" ] clause { "|" clause }
 *     clause    = WORD { KEY "=" VALUE }  or  "expr" FORMULA
 *
 * A `#` at the start of a word starts a comment, which runs to the end of its line. */
#pragma once

#include "base/error.h"

#define MOST_CHAIN_BYTES 65536
#define MOST_OPERATORS 64
#define MOST_STATEMENTS 64
#define MOST_CLAUSES (MOST_OPERATORS + MOST_STATEMENTS)
#define MOST_ARGUMENTS 12

#define SPACE " \t\r\n"
#define DIGITS "0123456789"
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS

struct argument {
    const char *key, *value; /* the value is NULL if there was no `=` */
    bool starts_line;
};

/* An operator as it was typed or, at the start of a statement, perhaps the name of a signal. */
struct clause {
    const char *name;
    struct argument arguments[MOST_ARGUMENTS];
    int argument_count;
    const char *formula; /* on one line, without comments; or NULL */
    int line;            /* from 1; 0 if the whole chain is on one line */
    char quoted[80];     /* its text, shortened for messages */
};

struct statement {
    const char *name; /* or NULL */
    struct clause *clauses;
    int clause_count;  /* at least 1: empty statements are left out */
    const char *start; /* in the text that was parsed */
};

struct parsed_chain {
    struct statement statements[MOST_STATEMENTS];
    int statement_count;
    struct clause clauses[MOST_CLAUSES];
    int clause_count;
    char words[MOST_CHAIN_BYTES + 3 * MOST_CLAUSES]; /* what all of those point into */
};

int chain_parse(const char *text, struct parsed_chain *chain, struct error *error);

/* Puts a place such as "line 3, operator 2, 'fir taps=x': " in front of an error. `what` is "operator" or
 * "statement", and `index` counts those from 0. */
void chain_blame(int line, const char *what, int index, const char *quoted, struct error *error);
