/* The command line. */
#pragma once

#include "base/error.h"

#define EXIT_USAGE 2 /* wrong usage, chain or input */

enum option_group {
    OPTIONS_INPUT = 1,
    OPTIONS_RUN = 2,
    OPTIONS_STATUS = 4,
    OPTIONS_BENCH = 8,
};

/* Which of how many processes this one is. The count is 0 if it is alone. */
struct rank {
    int64_t index, count;
};

struct options {
    const char *socket;
    bool quiet, help, json, prometheus, iq;
    const char *format, *out_format, *axes;
    const char *out_dir, *out_ext;
    double rate_hz;   /* 0 if not given */
    double center_hz; /* NaN if not given */
    struct rank part;
    int64_t channels; /* 0 if not given */
    bool is_live;
    int64_t latency_ns; /* 0 if not given */
    int64_t bench_bytes, bench_rounds;
    char **arguments;
    int argument_count;
};

struct command {
    const char *name;
    const char *synopsis; /* its arguments */
    const char *summary;
    const char *examples;
    unsigned groups; /* of options */
    int least_arguments, most_arguments;
    /* Returns an exit status, and sets the error if that is not 0. */
    int (*run)(const struct options *options, struct error *error);
};

extern const struct command command_run, command_explain, command_status, command_ops, command_bench;

/* argv[0] is the command's name. */
int options_parse(const struct command *command, int argc, char **argv, struct options *options,
                  struct error *error);
void options_print_help(const struct command *command);
