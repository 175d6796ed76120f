/* Finds the right word for a misspelt one. */
#pragma once

#include "base/error.h"

/* Start with `{.typed = word}`, offer every valid word, then append the outcome to an error. */
struct suggestion {
    const char *typed;
    const char *nearest;
    size_t distance;
    char offered[384];
};

void suggestion_offer(struct suggestion *suggestion, const char *word);

/* Appends the nearest word if it is close, and otherwise all of them. Returns the error's code. */
int suggestion_append(const struct suggestion *suggestion, struct error *error);

/* The index of `typed` in the NULL-terminated `words`, or -EINVAL with "unknown WHAT 'typed'; ...". */
int suggest_choose(const char *typed, const char *const *words, const char *what, struct error *error);
