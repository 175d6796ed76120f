#include "base/suggest.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define LONGEST_WORD 40
#define LEAST_START 3 /* letters */

static bool is_same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* The fewest letters to add, drop, replace or swap with a neighbour, ignoring case. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t a_length = strnlen(a, LONGEST_WORD), b_length = strnlen(b, LONGEST_WORD);
    int64_t edits[LONGEST_WORD + 1][LONGEST_WORD + 1];
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                edits[i][j] = (int64_t)(i + j);
                continue;
            }
            edits[i][j] = min64(edits[i - 1][j - 1] + !is_same_letter(a[i - 1], b[j - 1]),
                                min64(edits[i - 1][j], edits[i][j - 1]) + 1);
            if (i > 1 && j > 1 && is_same_letter(a[i - 1], b[j - 2]) && is_same_letter(a[i - 2], b[j - 1]))
                edits[i][j] = min64(edits[i][j], edits[i - 2][j - 2] + 1);
        }
    }
    return (size_t)edits[a_length][b_length];
}

/* A word that is cut short, or spelt out in full, counts as one slip. */
static size_t slips_between(const char *typed, const char *word)
{
    size_t distance = edit_distance(typed, word), dashes = strspn(typed, "-");
    size_t shared = (size_t)min64((int64_t)strlen(typed), (int64_t)strlen(word));
    bool is_start = shared >= dashes + LEAST_START && strncasecmp(typed, word, shared) == 0;
    return is_start && distance > 1 ? 1 : distance;
}

static size_t most_slips(const char *typed)
{
    size_t letters = strlen(typed + strspn(typed, "-"));
    return letters <= 5 ? 1 : letters <= 9 ? 2 : 3;
}

void suggestion_offer(struct suggestion *suggestion, const char *word)
{
    size_t distance = slips_between(suggestion->typed, word);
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
    else if (suggestion->distance <= most_slips(suggestion->typed))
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
