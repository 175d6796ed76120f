#include "client/cli/options.h"

#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "base/suggest.h"

#define EVERY_COMMAND 0U
#define FIRST_CODE 256
#define MOST_PARTS 65536

static int read_text(const char *text, void *field, struct error *error)
{
    *(const char **)field = text;
    return *text ? 0 : error_set(error, -EINVAL, "it is empty");
}

static int read_rate(const char *text, void *field, struct error *error)
{
    if (quantity_parse(text, "Hz", field, error) < 0)
        return -EINVAL;
    return *(double *)field > 0 ? 0 : error_set(error, -EINVAL, "it must be above 0");
}

static int read_hertz(const char *text, void *field, struct error *error)
{
    return quantity_parse(text, "Hz", field, error);
}

static int read_count(const char *text, void *field, struct error *error)
{
    return quantity_parse_whole(text, 1, 65536, field, error);
}

static int read_bytes(const char *text, void *field, struct error *error)
{
    if (quantity_parse_bytes(text, field, error) < 0)
        return -EINVAL;
    return *(int64_t *)field > 0 ? 0 : error_set(error, -EINVAL, "it must be above 0");
}

static int read_latency(const char *text, void *field, struct error *error)
{
    double seconds;
    if (!strchr(text, 's') || quantity_parse(text, "s", &seconds, error) < 0 || seconds < 1e-6 ||
        seconds > 3600)
        return error_set(error, -EINVAL, "'%.40s' is not a time such as 20ms or 1s", text);
    *(int64_t *)field = llround(seconds * (double)SECOND_NS);
    return 0;
}

static int read_priority(const char *text, void *field, struct error *error)
{
    int choice = suggest_choose(text, (const char *const[]){"batch", "live", NULL}, "value", error);
    *(bool *)field = choice == 1;
    return choice < 0 ? choice : 0;
}

static int parse_rank(const char *index, const char *count, struct rank *rank, struct error *error)
{
    if (quantity_parse_whole(count, 1, MOST_PARTS, &rank->count, error) < 0 ||
        quantity_parse_whole(index, 0, rank->count - 1, &rank->index, error) < 0)
        return error_set(error, -EINVAL, "'%.20s/%.20s' is not I/N, with I from 0 to N-1 and N up to %d",
                         index, count, MOST_PARTS);
    return 0;
}

/* mpirun comes first: within a Slurm job, its processes inherit Slurm's variables too. */
static int find_rank(struct rank *rank, struct error *error)
{
    static const char *const launchers[][2] = {{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                               {"PMI_RANK", "PMI_SIZE"},
                                               {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
                                               {"SLURM_PROCID", "SLURM_NTASKS"}};
    for (size_t i = 0; i < ARRAY_LENGTH(launchers); i++) {
        const char *index = getenv(launchers[i][0]), *count = getenv(launchers[i][1]);
        if (index && count)
            return parse_rank(index, count, rank, error);
    }
    return error_set(error, -EINVAL, "auto finds no rank; start this with srun or mpirun, or say I/N");
}

static int read_part(const char *text, void *field, struct error *error)
{
    char index[32];
    const char *slash = strchrnul(text, '/');
    snprintf(index, sizeof index, "%.*s", (int)(slash - text), text);
    return strcmp(text, "auto") == 0 ? find_rank(field, error)
                                     : parse_rank(index, slash + (*slash == '/'), field, error);
}

#define FIELD(name) offsetof(struct options, name)

static const struct flag {
    const char *name, *form; /* a flag with no form takes no value, and sets a bool */
    unsigned groups;
    size_t offset;
    int (*read)(const char *text, void *field, struct error *error);
    const char *help;
} flags[] = {
    {"--format", "FMT", OPTIONS_INPUT, FIELD(format), read_text,
     "the input's samples: cu8, ci16, cf32, rf32, ri16_be..."},
    {"--rate", "HZ", OPTIONS_INPUT, FIELD(rate_hz), read_rate, "its sample rate, such as 2.4M"},
    {"--center", "HZ", OPTIONS_INPUT, FIELD(center_hz), read_hertz, "the frequency that it was tuned to"},
    {"--channels", "N", OPTIONS_INPUT, FIELD(channels), read_count, "its interleaved channels"},
    {"--iq", NULL, OPTIONS_INPUT, FIELD(iq), NULL, "take each two of its channels as I and Q"},
    {"--axes", "LIST", OPTIONS_INPUT, FIELD(axes), read_text,
     "an .npy input's axes, of record,time,channel (default time,channel)"},
    {"--out-format", "FMT", OPTIONS_INPUT, FIELD(out_format), read_text,
     "the output's samples (default cf32 or rf32)"},
    {"--out-dir", "DIR", OPTIONS_RUN, FIELD(out_dir), read_text,
     "run many inputs, each to a file of its name in here"},
    {"--out-ext", "EXT", OPTIONS_RUN, FIELD(out_ext), read_text,
     "the kind of those files (default npy), or of stdout"},
    {"--part", "I/N|auto", OPTIONS_RUN, FIELD(part), read_part,
     "do one share of the output; auto asks srun or mpirun"},
    {"--priority", "live|batch", OPTIONS_RUN, FIELD(is_live), read_priority,
     "live jobs go first (default batch)"},
    {"--latency", "TIME", OPTIONS_RUN, FIELD(latency_ns), read_latency,
     "how long a pipe's samples may wait, such as 20ms"},
    {"--size", "BYTES", OPTIONS_BENCH, FIELD(bench_bytes), read_bytes,
     "of input (default 1GiB, or 64MiB with no GPU)"},
    {"--rounds", "N", OPTIONS_BENCH, FIELD(bench_rounds), read_count, "timed runs of each (default 15)"},
    {"--json", NULL, OPTIONS_STATUS | OPTIONS_BENCH, FIELD(json), NULL, "print JSON"},
    {"--prometheus", NULL, OPTIONS_STATUS, FIELD(prometheus), NULL,
     "print metrics in Prometheus's text format"},
    {"--socket", "PATH", EVERY_COMMAND, FIELD(socket), read_text,
     "the daemon's (default $GPUDSP_SOCKET, or /run/gpudsp/gpudsp.sock)"},
    {"--quiet", NULL, EVERY_COMMAND, FIELD(quiet), NULL, "say nothing but warnings and errors"},
    {"--help", NULL, EVERY_COMMAND, FIELD(help), NULL, "show this"},
};

static bool applies(const struct flag *flag, const struct command *command)
{
    return flag->groups == EVERY_COMMAND || flag->groups & command->groups;
}

static int refuse_unknown(const struct command *command, char *typed, struct error *error)
{
    struct suggestion suggestion = {.typed = typed};
    typed[strcspn(typed, "=")] = '\0';
    for (const struct flag *flag = flags; flag < flags + ARRAY_LENGTH(flags); flag++)
        if (applies(flag, command))
            suggestion_offer(&suggestion, flag->name);
    if (suggestion.distance == 0 && strcmp(typed, suggestion.nearest) == 0)
        return error_set(error, -EINVAL, "%s takes no value", typed);
    error_format(error, -EINVAL, "%s has no option '%.40s'", command->name, typed);
    return suggestion_append(&suggestion, error);
}

static int apply(const struct flag *flag, struct options *options, struct error *error)
{
    void *field = (char *)options + flag->offset;
    if (!flag->read) {
        *(bool *)field = true;
        return 0;
    }
    int status = flag->read(optarg, field, error);
    if (status < 0)
        error_prefix(error, "%s: ", flag->name);
    return status;
}

int options_parse(const struct command *command, int argc, char **argv, struct options *options,
                  struct error *error)
{
    struct option table[ARRAY_LENGTH(flags) + 1] = {{0}}, *row = table;
    for (size_t i = 0; i < ARRAY_LENGTH(flags); i++)
        if (applies(&flags[i], command))
            *row++ = (struct option){flags[i].name + 2, flags[i].form != NULL, NULL, FIRST_CODE + (int)i};

    *options = (struct options){.center_hz = NAN};
    for (int code; (code = getopt_long(argc, argv, ":h", table, NULL)) != -1;) {
        char letter[] = {'-', (char)optopt, '\0'};
        if (code == 'h')
            options->help = true;
        else if (code == ':')
            return error_set(error, -EINVAL, "%s needs a value", argv[optind - 1]);
        else if (code == '?')
            return refuse_unknown(command, optopt && optopt < FIRST_CODE ? letter : argv[optind - 1], error);
        else if (apply(&flags[code - FIRST_CODE], options, error) < 0)
            return -EINVAL;
    }
    options->arguments = argv + optind;
    options->argument_count = argc - optind;
    bool too_many = options->argument_count > command->most_arguments;
    if (options->help || (options->argument_count >= command->least_arguments && !too_many))
        return 0;
    return error_set(error, -EINVAL, "usage: gpudsp %s [options] %s%s", command->name, command->synopsis,
                     too_many && command->groups & OPTIONS_INPUT ? "; put the chain in quotes" : "");
}

void options_print_help(const struct command *command)
{
    printf("usage: gpudsp %s [options] %s\n\n%s.\n\n", command->name, command->synopsis, command->summary);
    for (const struct flag *flag = flags; flag < flags + ARRAY_LENGTH(flags); flag++) {
        if (!applies(flag, command))
            continue;
        int width = printf("  %s %s", flag->name, flag->form ? flag->form : "");
        printf("%*s%s\n", 26 - width, "", flag->help);
    }
    printf("\n%s", command->examples);
}
