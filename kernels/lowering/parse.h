/* The chain's syntax: `name key=value ... | name ...`. What the words mean is the operators' business. */
#pragma once

#include "base/error.h"

#define MOST_CHAIN_BYTES 65536
#define MOST_OPERATORS 64
#define MOST_ARGUMENTS 12

struct argument {
    const char *key, *value;
};

/* One operator as it was typed. */
struct clause {
    const char *name;
    struct argument arguments[MOST_ARGUMENTS];
    int argument_count;
    char quoted[80]; /* its text, shortened for messages */
};

struct parsed_chain {
    struct clause clauses[MOST_OPERATORS];
    int count;
    char words[MOST_CHAIN_BYTES + 2]; /* what the clauses point into */
};

int chain_parse(const char *text, struct parsed_chain *chain, struct error *error);

/* Puts "stage 2, 'fir taps=x': " in front of an error. */
void clause_blame(const struct clause *clause, int index, struct error *error);
