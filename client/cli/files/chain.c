#include "client/cli/files/chain.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/io.h"
#include "client/cli/files/text.h"
#include "syntax/chain.h"

#define LAST_STATEMENT "last_statement"

static int read_file(struct chain *chain, const char *path, struct error *error)
{
    size_t bytes = 0;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_from_errno(error, "cannot open it");
    fstat(fd, &chain->file);
    int status = text_read(fd, MOST_CHAIN_BYTES, &chain->file_text, &bytes, error);
    close(fd);
    int start = status < 0 ? status : text_start(chain->file_text, bytes, error);
    if (start >= 0)
        chain->text = chain->file_text + start;
    return start;
}

int chain_load(struct chain *chain, const char *argument, struct error *error)
{
    *chain = (struct chain){.text = argument};
    if (*argument == '@' && read_file(chain, argument + 1, error) < 0) {
        error_prefix(error, "the chain's file %s: ", argument + 1);
        return error->code;
    }
    return arrays_load(&chain->arrays, chain->text, error);
}

void chain_release(struct chain *chain)
{
    arrays_release(&chain->arrays);
    free(chain->file_text);
}

bool chain_uses_file(const struct chain *chain, const struct stat *file)
{
    struct stat array;
    for (size_t i = 0; i < chain->arrays.count; i++)
        if (stat(chain->arrays.list[i].name, &array) == 0 && io_is_same_file(file, &array))
            return true;
    return chain->file_text && io_is_same_file(file, &chain->file);
}

bool chain_print_named(const char *given, FILE *text, char last_name[PORT_NAME_BYTES])
{
    struct parsed_chain *parsed = calloc(1, sizeof *parsed);
    bool is_parsed = parsed && chain_parse(given, parsed, &(struct error){0}) == 0;
    if (is_parsed) {
        const struct statement *last = &parsed->statements[parsed->statement_count - 1];
        snprintf(last_name, PORT_NAME_BYTES, "%s", last->name ? last->name : LAST_STATEMENT);
        fprintf(text, "%.*s%s%s", (int)(last->start - given), given,
                last->name ? "" : " " LAST_STATEMENT " = ", last->start);
    }
    free(parsed);
    return is_parsed;
}
