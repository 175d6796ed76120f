#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/suggest.h"
#include "client/cli/common/interrupt.h"
#include "client/cli/common/options.h"
#include "client/cli/common/say.h"
#include "gpudsp.h"

static const struct command *const commands[] = {&command_run,    &command_detect,  &command_extract,
                                                 &command_source, &command_explain, &command_status,
                                                 &command_ops,    &command_bench};

static void print_overview(FILE *out)
{
    fputs("usage: gpudsp COMMAND [options] ...\n\nSignal processing on every GPU of this host.\n\n", out);
    for (size_t i = 0; i < ARRAY_LENGTH(commands); i++)
        fprintf(out, "  %-10s%s\n", commands[i]->name, commands[i]->summary);
    fputs("\n'gpudsp COMMAND --help' has options and examples.\n", out);
}

static int dispatch(int argc, char **argv, struct error *error)
{
    struct suggestion suggestion = {.typed = argv[0]};
    struct options options;
    for (size_t i = 0; i < ARRAY_LENGTH(commands); i++) {
        suggestion_offer(&suggestion, commands[i]->name);
        if (strcmp(argv[0], commands[i]->name) != 0)
            continue;
        if (options_parse(commands[i], argc, argv, &options, error) < 0)
            return EXIT_USAGE;
        if (options.help)
            options_print_help(commands[i]);
        return options.help ? EXIT_SUCCESS : commands[i]->run(&options, error);
    }
    error_format(error, -EINVAL, "unknown command '%.40s'", argv[0]);
    suggestion_append(&suggestion, error);
    return EXIT_USAGE;
}

int main(int argc, char **argv)
{
    struct error error = {0};
    int status = EXIT_SUCCESS;
    /* libarchive gives names in the locale's characters, and none that those lack. */
    setlocale(LC_CTYPE, "C.UTF-8");
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 || strcmp(argv[1], "help") == 0)
        print_overview(stdout);
    else if (strcmp(argv[1], "--version") == 0)
        printf("gpudsp %s\n", gpudsp_version());
    else
        status = dispatch(argc - 1, argv + 1, &error);

    if (status == EXIT_SUCCESS && (fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE) {
        error_from_errno(&error, "cannot write to standard output");
        status = EXIT_FAILURE;
    }
    if (status != EXIT_SUCCESS)
        say("%s", error.text);
    /* A shell ends a loop only if its child died of the signal. */
    if (status != EXIT_SUCCESS && interrupt_signal())
        raise(interrupt_signal());
    return status;
}
