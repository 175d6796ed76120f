#include "base/suggest.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#define LONGEST_WORD 40

/* Levenshtein's distance, ignoring case. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t a_length = strnlen(a, LONGEST_WORD), b_length = strnlen(b, LONGEST_WORD);
    int64_t row[LONGEST_WORD + 1];
    for (size_t j = 0; j <= LONGEST_WORD; j++)
        row[j] = (int64_t)j;
    for (size_t i = 0; i < a_length; i++) {
        int64_t diagonal = row[0]++;
        for (size_t j = 0; j < b_length; j++) {
            int64_t replace = diagonal + (tolower((unsigned char)a[i]) != tolower((unsigned char)b[j]));
            diagonal = row[j + 1];
            row[j + 1] = min64(replace, min64(row[j], diagonal) + 1);
        }
    }
    return (size_t)row[b_length];
}

void suggestion_offer(struct suggestion *suggestion, const char *word)
{
    size_t distance = edit_distance(suggestion->typed, word);
    size_t used = strlen(suggestion->offered);
    snprintf(suggestion->offered + used, sizeof suggestion->offered - used, "%s%s", used ? ", " : "", word);
    if (!suggestion->nearest || distance < suggestion->distance) {
        suggestion->nearest = word;
        suggestion->distance = distance;
    }
}

int suggestion_append(const struct suggestion *suggestion, struct error *error)
{
    if (!suggestion->nearest)
        error_append(error, "; there are none");
    else if (suggestion->distance <= (strlen(suggestion->typed) + 1) / 2)
        error_append(error, "; did you mean '%s'?", suggestion->nearest);
    else
        error_append(error, "; choose from %s", suggestion->offered);
    return error->code;
}

int suggest_choose(const char *typed, const char *const *words, const char *what, struct error *error)
{
    struct suggestion suggestion = {.typed = typed};
    for (int i = 0; words[i]; i++)
        if (strcmp(typed, words[i]) == 0)
            return i;
    for (int i = 0; words[i]; i++)
        suggestion_offer(&suggestion, words[i]);
    error_format(error, -EINVAL, "unknown %s '%.40s'", what, typed);
    suggestion_append(&suggestion, error);
    return -EINVAL;
}
