#include "client/cli/common/options.h"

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
#define DEFAULT_THRESHOLD_DB 10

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

static int read_skip(const char *text, void *field, struct error *error)
{
    struct skip *skip = field;
    skip->is_given = true;
    return quantity_parse_bytes(text, &skip->bytes, error);
}

static int read_mark(const char *text, void *field, struct error *error)
{
    return range_parse_mark(text, field, error);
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

static int read_period(const char *text, void *field, struct error *error)
{
    struct mark mark;
    if (range_parse_mark(text, &mark, error) < 0 || mark.unit != MARK_SECONDS || mark.is_from_end ||
        mark.seconds < 1e-6 || mark.seconds > 1e9)
        return error_set(error, -EINVAL, "'%.40s' is not a time such as 30s, 10min or 1h", text);
    *(double *)field = mark.seconds;
    return 0;
}

static int read_threshold(const char *text, void *field, struct error *error)
{
    double *db = field;
    if (quantity_parse(text, "dB", db, error) < 0 || *db < 0 || *db > 200)
        return error_set(error, -EINVAL, "'%.40s' is not a level from 0dB to 200dB", text);
    return 0;
}

static int read_db_range(const char *text, void *field, struct error *error)
{
    struct db_range *range = field;
    const char *colon = strchrnul(text, ':');
    char first[64];
    snprintf(first, sizeof first, "%.*s", (int)(colon - text), text);
    *range = (struct db_range){.is_given = true, .is_below_peak = !*colon};
    bool is_read = quantity_parse(first, "dB", &range->low, error) == 0 &&
                   (!*colon || quantity_parse(colon + 1, "dB", &range->high, error) == 0);
    if (range->is_below_peak)
        range->low = -range->low;
    if (!is_read || range->high - range->low < 0.001 || range->low < -1000 || range->high > 1000)
        return error_set(error, -EINVAL,
                         "'%.40s' is not LOW:HIGH, such as -120:-40, or a span below the peak, such as 60",
                         text);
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
                                               {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}};
    for (size_t i = 0; i < ARRAY_LENGTH(launchers); i++) {
        const char *index = getenv(launchers[i][0]), *count = getenv(launchers[i][1]);
        if (index && count)
            return parse_rank(index, count, rank, error);
    }
    /* A batch script has SLURM_PROCID too, but it is the job's only process until it calls srun. */
    const char *tasks = getenv("SLURM_NTASKS"), *index = getenv("SLURM_PROCID");
    if (tasks && index && (strcmp(tasks, "1") == 0 || strcmp(index, "0") != 0 || getenv("SLURM_STEP_ID")))
        return parse_rank(index, tasks, rank, error);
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

enum scope {
    SCOPE_RUN,   /* the field is in struct options */
    SCOPE_INPUT, /* it is in a struct port_options, which a value that starts with NAME= chooses */
    SCOPE_OUTPUT,
};

#define FIELD(name) SCOPE_RUN, offsetof(struct options, name)
#define INPUT_FIELD(name) SCOPE_INPUT, offsetof(struct port_options, name)
#define OUTPUT_FIELD(name) SCOPE_OUTPUT, offsetof(struct port_options, name)

static const struct flag {
    const char *name, *form; /* a flag with no form takes no value, and sets a bool */
    unsigned groups;
    enum scope scope;
    size_t offset;
    int (*read)(const char *text, void *field, struct error *error);
    const char *help;
    int generation; /* each release that adds flags is one more, so that a short form keeps its meaning */
} flags[] = {
    {"--format", "FMT", OPTIONS_INPUT, INPUT_FIELD(format), read_text,
     "the input's samples: cu8, ci16, cf32, rf32, ri16_be, ci12..."},
    {"--rate", "HZ", OPTIONS_INPUT, INPUT_FIELD(rate_hz), read_rate, "its sample rate, such as 2.4M"},
    {"--center", "HZ", OPTIONS_INPUT, INPUT_FIELD(center_hz), read_hertz,
     "the frequency that it was tuned to"},
    {"--channels", "N", OPTIONS_INPUT, INPUT_FIELD(channels), read_count, "its interleaved channels"},
    {"--iq", NULL, OPTIONS_INPUT, INPUT_FIELD(iq), NULL, "take each two of its channels as I and Q"},
    {"--axes", "LIST", OPTIONS_INPUT, INPUT_FIELD(axes), read_text,
     "an .npy input's, as time,rx,sample; or 'saved' for SigMF's own"},
    {"--levels", "A,B,...", OPTIONS_INPUT, INPUT_FIELD(levels), read_text,
     "the value of each of its codes, such as -3,-1,1,3 for ru2", 1},
    {"--packets", "KIND", OPTIONS_INPUT, INPUT_FIELD(packets), read_text,
     "those of udp://ADDRESS:PORT: plain (default), counted, difi or vdif", 3},
    {"--reorder", "TIME", OPTIONS_INPUT, INPUT_FIELD(reorder_ns), read_latency,
     "how long a missing packet is waited for (default 100ms)", 3},
    {"--backlog", "BYTES", OPTIONS_INPUT, INPUT_FIELD(backlog_bytes), read_bytes,
     "the most memory for packets not yet read (default 512MiB)", 3},
    {"--skip", "BYTES", OPTIONS_PORTS | OPTIONS_DETECT | OPTIONS_SOURCE, INPUT_FIELD(skip), read_skip,
     "it is raw samples after a header of this size", 2},
    {"--start", "WHEN", OPTIONS_PORTS | OPTIONS_DETECT | OPTIONS_SOURCE, INPUT_FIELD(range.start), read_mark,
     "read from here: 1.5s, 2M items, an ISO time, or -1s from the end", 2},
    {"--duration", "TIME", OPTIONS_PORTS | OPTIONS_DETECT | OPTIONS_SOURCE, INPUT_FIELD(range.duration),
     read_mark, "read this much, or up to this ISO time", 2},
    {"--out-format", "FMT", OPTIONS_INPUT, OUTPUT_FIELD(format), read_text,
     "the output's samples (default cf32 or rf32)"},
    {"--in", "NAME=FILE", OPTIONS_PORTS, INPUT_FIELD(path), read_text,
     "a further input; the options above take NAME=VALUE for one", 1},
    {"--out", "NAME=FILE", OPTIONS_PORTS, OUTPUT_FIELD(path), read_text, "write the chain's signal NAME too",
     1},
    {"--split", "AXIS", OPTIONS_RUN, FIELD(split), read_text,
     "a file for each index, with its coordinate for {} in the name", 1},
    {"--out-dir", "DIR", OPTIONS_RUN, FIELD(out_dir), read_text,
     "run many inputs, each to a file of its name in here"},
    {"--out-ext", "EXT", OPTIONS_RUN, FIELD(out_ext), read_text,
     "the kind of those files (default npy), or of stdout"},
    {"--out-dir", "DIR", OPTIONS_EXTRACT, FIELD(out_dir), read_text, "the folder for the recordings"},
    {"--out-ext", "EXT", OPTIONS_EXTRACT, FIELD(out_ext), read_text, "their kind (default sigmf-meta)"},
    {"--part", "I/N|auto", OPTIONS_RUN, FIELD(part), read_part,
     "do one share of the output; auto asks srun or mpirun"},
    {"--priority", "live|batch", OPTIONS_RUN, FIELD(is_live), read_priority,
     "live jobs go first (default batch)"},
    {"--latency", "TIME", OPTIONS_RUN | OPTIONS_SOURCE, FIELD(latency_ns), read_latency,
     "how long a pipe's samples may wait, such as 20ms"},
    {"--rotate", "TIME", OPTIONS_RUN, FIELD(rotate_s), read_period,
     "start a new output file after each 30s, 10min, 1h...", 1},
    {"--control", "FIFO", OPTIONS_RUN, FIELD(control), read_text,
     "switch to each chain that comes as a line through this", 3},
    {"--keep", "TIME", OPTIONS_SOURCE, FIELD(keep), read_mark,
     "how far listeners may look back or fall behind (default 2s)"},
    {"--share", NULL, OPTIONS_SOURCE, FIELD(is_shared), NULL, "let other users listen"},
    {"--realtime", NULL, OPTIONS_SOURCE, FIELD(is_paced), NULL, "read a file no faster than its sample rate"},
    {"--threshold", "DB", OPTIONS_DETECT, FIELD(threshold_db), read_threshold,
     "how far over the noise a signal must be (default 10dB)", 1},
    {"--fft-size", "N", OPTIONS_DETECT, FIELD(fft_size), read_count,
     "more resolves frequency, less resolves time (usually 1024)", 1},
    {"--db-range", "LOW:HIGH", OPTIONS_PICTURE, FIELD(db_range), read_db_range,
     "a picture's scale in dB; or one number, its span below the peak", 1},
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

static struct port_options no_port_options(void)
{
    return (struct port_options){.center_hz = NAN};
}

/* The port that `*value` names at its start, which is then passed over; or the plain one. NULL on an error.
 */
static struct port_options *take_port(struct side_options *side, const char **value, struct error *error)
{
    const char *name = *value, *equals = name ? strchr(name, '=') : NULL;
    if (!equals)
        return &side->plain;
    int length = (int)(equals - name);
    *value = equals + 1;
    for (struct port_options *port = side->named; port < side->named + side->named_count; port++)
        if (strncmp(port->name, name, (size_t)length) == 0 && (int)strlen(port->name) == length)
            return port;
    if (length == 0 || length >= PORT_NAME_BYTES) {
        error_format(error, -EINVAL, "a name of 1 to %d letters must come before the '='",
                     PORT_NAME_BYTES - 1);
        return NULL;
    }
    if (side->named_count == GPUDSP_MOST_PORTS) {
        error_format(error, -E2BIG, "that is past the limit of %d", GPUDSP_MOST_PORTS);
        return NULL;
    }
    struct port_options *port = &side->named[side->named_count++];
    *port = no_port_options();
    memcpy(port->name, name, (size_t)length);
    return port;
}

static int check_path(const struct side_options *side, const struct port_options *port, struct error *error)
{
    if (port == &side->plain)
        return error_set(error, -EINVAL, "write NAME=FILE, where NAME is what the chain calls it");
    return port->path ? error_set(error, -EINVAL, "'%s' is given twice", port->name) : 0;
}

static int apply(const struct flag *flag, struct options *options, struct error *error)
{
    const char *value = flag->form ? optarg : NULL;
    char *holder = (char *)options;
    if (flag->scope != SCOPE_RUN) {
        struct side_options *side = flag->scope == SCOPE_INPUT ? &options->inputs : &options->outputs;
        struct port_options *port = take_port(side, &value, error);
        if (!port ||
            (flag->offset == offsetof(struct port_options, path) && check_path(side, port, error) < 0))
            return error->code;
        holder = (char *)port;
    }
    if (flag->read)
        return flag->read(value, holder + flag->offset, error);
    *(bool *)(holder + flag->offset) = true;
    return 0;
}

/* ---- Flags that are cut short ---- */

/* The one flag that `prefix` stood for in the first generation in which it stood for any; or NULL. */
static const struct flag *first_meaning(const struct command *command, const char *prefix, size_t length)
{
    const struct flag *found = NULL;
    bool is_unique = false;
    for (const struct flag *flag = flags; flag < flags + ARRAY_LENGTH(flags); flag++) {
        if (!applies(flag, command) || strncmp(flag->name, prefix, length) != 0 ||
            (found && flag->generation > found->generation))
            continue;
        is_unique = !found || flag->generation < found->generation;
        found = flag;
    }
    return is_unique ? found : NULL;
}

static bool is_whole_name(const struct command *command, const char *prefix, size_t length)
{
    for (const struct flag *flag = flags; flag < flags + ARRAY_LENGTH(flags); flag++)
        if (applies(flag, command) && strncmp(flag->name, prefix, length) == 0 && !flag->name[length])
            return true;
    return false;
}

#define LONGEST_FLAG 16

/* getopt takes an exact name before a prefix, so every prefix that has a meaning is listed as a name. */
struct flag_table {
    struct option rows[ARRAY_LENGTH(flags) * LONGEST_FLAG + 1];
    char names[ARRAY_LENGTH(flags) * LONGEST_FLAG][LONGEST_FLAG];
};

static void fill_table(const struct command *command, struct flag_table *table)
{
    size_t count = 0;
    for (const struct flag *flag = flags; flag < flags + ARRAY_LENGTH(flags); flag++) {
        for (size_t length = strlen(flag->name); applies(flag, command) && length > 2; length--) {
            if (flag->name[length] && (first_meaning(command, flag->name, length) != flag ||
                                       is_whole_name(command, flag->name, length)))
                continue;
            snprintf(table->names[count], LONGEST_FLAG, "%.*s", (int)length - 2, flag->name + 2);
            table->rows[count] = (struct option){table->names[count], flag->form != NULL, NULL,
                                                 FIRST_CODE + (int)(flag - flags)};
            count++;
        }
    }
    table->rows[count] = (struct option){0};
}

/* A flag's whole name may once have been short for another, as --out was for --out-format in `explain`. It
 * still is, if its value has no NAME=. */
static const struct flag *meant_by(const struct command *command, const struct flag *flag)
{
    const struct flag *older = first_meaning(command, flag->name, strlen(flag->name));
    return older && older->form && flag->form && !strchr(optarg, '=') ? older : flag;
}

/* ---- The command line ---- */

static int take_flag(const struct command *command, int code, struct options *options, struct error *error)
{
    const struct flag *flag = meant_by(command, &flags[code - FIRST_CODE]);
    int status = apply(flag, options, error);
    if (status < 0)
        error_prefix(error, "%s: ", flag->name);
    return status;
}

static int check_ports(const struct command *command, const struct options *options, struct error *error)
{
    if (options->inputs.named->path)
        return error_set(error, -EINVAL, "--in: '" MAIN_INPUT "' is the name of INPUT; choose another");
    if (!(command->groups & OPTIONS_PORTS) && options->inputs.named_count + options->outputs.named_count > 1)
        return error_set(error, -EINVAL,
                         "%s has one input and one output, so its options take no NAME=", command->name);
    return 0;
}

int options_parse(const struct command *command, int argc, char **argv, struct options *options,
                  struct error *error)
{
    struct flag_table table;
    fill_table(command, &table);
    *options = (struct options){.inputs = {no_port_options(), {no_port_options()}, 1},
                                .outputs.plain = no_port_options(),
                                .threshold_db = DEFAULT_THRESHOLD_DB};
    snprintf(options->inputs.named->name, PORT_NAME_BYTES, MAIN_INPUT);
    for (int code; (code = getopt_long(argc, argv, ":h", table.rows, NULL)) != -1;) {
        char letter[] = {'-', (char)optopt, '\0'};
        if (code == 'h')
            options->help = true;
        else if (code == ':')
            return error_set(error, -EINVAL, "%s needs a value", argv[optind - 1]);
        else if (code == '?')
            return refuse_unknown(command, optopt && optopt < FIRST_CODE ? letter : argv[optind - 1], error);
        else if (take_flag(command, code, options, error) < 0)
            return -EINVAL;
    }
    if (check_ports(command, options, error) < 0)
        return -EINVAL;
    options->arguments = argv + optind;
    options->argument_count = argc - optind;
    bool too_many = options->argument_count > command->most_arguments;
    if (options->help || (options->argument_count >= command->least_arguments && !too_many))
        return 0;
    return error_set(error, -EINVAL, "usage: gpudsp %s [options] %s%s", command->name, command->synopsis,
                     too_many && strstr(command->synopsis, "CHAIN") ? "; put the chain in quotes" : "");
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
