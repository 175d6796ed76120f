/* An error is a negative errno and a sentence for the user, set once where the decision is made. */
#pragma once

#include <errno.h>

#include "base/util.h"

#define ERROR_TEXT_BYTES 512

struct error {
    int code;
    char text[ERROR_TEXT_BYTES];
};

void error_format(struct error *error, int code, const char *format, ...) PRINTF_LIKE(3, 4);

/* Puts context in front of the text: "line 3: " + "unknown key". */
void error_prefix(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

void error_append(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* Adds ": " and the description of errno, and returns -errno. */
int error_from_errno(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* Messages quote users' text, and end up on terminals and in logs. This turns control characters to spaces,
 * and what is not a whole character of UTF-8, as where a quotation was cut, to '?'. */
void error_flatten(char *text);

static inline int error_out_of_memory(struct error *error)
{
    error_format(error, -ENOMEM, "out of memory");
    return -ENOMEM;
}

/* Evaluates to `code`, in a way that static analysis can follow. */
#define error_set(error, code, ...) (error_format((error), (code), __VA_ARGS__), (code))
