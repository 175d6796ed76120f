/* The command line. */
#pragma once

#include "base/error.h"
#include "client/cli/common/db_range.h"
#include "client/cli/common/range.h"
#include "gpudsp.h"

#define EXIT_USAGE 2 /* wrong usage, chain or input */
#define MAIN_INPUT "in"
#define PORT_NAME_BYTES 32

enum option_group {
    OPTIONS_INPUT = 1,
    OPTIONS_RUN = 2,
    OPTIONS_STATUS = 4,
    OPTIONS_BENCH = 8,
    OPTIONS_PORTS = 16,
    OPTIONS_DETECT = 32,
    OPTIONS_PICTURE = 64,
    OPTIONS_EXTRACT = 128,
    OPTIONS_SOURCE = 256,
};

/* Which of how many processes this one is. The count is 0 if it is alone. */
struct rank {
    int64_t index, count;
};

struct skip {
    bool is_given;
    int64_t bytes;
};

/* What the options say of one input or output. A value that was not given is NULL or 0, or for the centre
 * NaN.
 */
struct port_options {
    char name[PORT_NAME_BYTES];
    const char *path;
    const char *format, *axes, *levels;
    double rate_hz, center_hz;
    int64_t channels;
    bool iq;
    const char *packets;
    int64_t reorder_ns, backlog_bytes;
    struct skip skip;
    struct range range;
};

/* The inputs, or the outputs. */
struct side_options {
    struct port_options plain;                    /* from options with no NAME= */
    struct port_options named[GPUDSP_MOST_PORTS]; /* in the order that they were first named */
    int named_count;
};

struct options {
    const char *socket;
    bool quiet, help, json, prometheus;
    struct side_options inputs; /* the first that is named is MAIN_INPUT */
    struct side_options outputs;
    const char *out_dir, *out_ext;
    const char *split; /* an axis */
    struct rank part;
    struct db_range db_range;
    double rotate_s; /* 0 if not given */
    double threshold_db;
    int64_t fft_size; /* 0 if not given */
    bool is_live;
    int64_t latency_ns;  /* 0 if not given */
    const char *control; /* a FIFO */
    struct mark keep;
    bool is_shared, is_paced;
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
extern const struct command command_detect, command_extract, command_source;

/* argv[0] is the command's name. */
int options_parse(const struct command *command, int argc, char **argv, struct options *options,
                  struct error *error);
void options_print_help(const struct command *command);
