/* A chain as it was typed or saved, with its @files. */
#pragma once

#include <stdio.h>
#include <sys/stat.h>

#include "client/cli/common/options.h"
#include "client/cli/files/arrays.h"

struct chain {
    const char *text;
    struct arrays arrays;
    char *file_text; /* if it came from a file */
    struct stat file;
};

/* `argument` is the chain, or @ and the name of a file that holds it. Release it in any case. */
int chain_load(struct chain *chain, const char *argument, struct error *error);
void chain_release(struct chain *chain);

/* Whether this is the chain's file, or that of one of its arrays. */
bool chain_uses_file(const struct chain *chain, const struct stat *file);

/* Prints a chain for further statements to follow, which needs a name for its last. That is written to
 * `last_name`. Returns false if the chain does not parse, or for want of memory. */
bool chain_print_named(const char *given, FILE *text, char last_name[PORT_NAME_BYTES]);
