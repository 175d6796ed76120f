/* The arrays that a chain calls @name, which its client has to send along. */
#pragma once

#include "syntax/chain.h"

/* Part of a text. */
struct excerpt {
    const char *start;
    size_t length;
};

/* Reads the name after the `@` at `at` in a formula, and returns where it ends. Without quotes it has only
 * letters, digits, `_` and `.`, and may be empty. */
const char *formula_array_name(const char *at, struct excerpt *name);

/* Lists the different names, in order, and returns how many there are; or -E2BIG if there are over `most`. */
int chain_list_arrays(const struct parsed_chain *chain, struct excerpt *names, int most, struct error *error);
