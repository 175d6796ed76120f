/* Files of text. */
#pragma once

#include "base/error.h"

/* Reads all of a file or pipe, and ends it with a NUL. The caller frees `text`, even after an error. */
int text_read(int fd, int64_t most_bytes, char **text, size_t *bytes, struct error *error);

/* Where the text begins, past a byte-order mark; or an error if it is not text at all. */
int text_start(const char *text, size_t bytes, struct error *error);
