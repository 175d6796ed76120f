/* Everything that the CLI writes to stderr. */
#pragma once

#include "base/util.h"

/* One line, after the program's name. */
void say(const char *format, ...) PRINTF_LIKE(1, 2);

#define say_warning(...) say("warning: " __VA_ARGS__)

/* On a terminal, keeps a bar up to date until the next line is said. `done` runs from 0 to 1, or is negative
 * if the end is not known. */
void say_progress(double done, int64_t bytes, int64_t elapsed_ns);
void say_no_progress(void);
