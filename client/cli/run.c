/* gpudsp run */
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "client/cli/common/interrupt.h"
#include "client/cli/common/say.h"
#include "client/cli/transfer/listen.h"
#include "client/cli/transfer/many.h"
#include "client/cli/transfer/split.h"

/* Such as "audio: 4800 out (rf32_le at 48 kHz)". */
static void describe_output(const struct output *output, bool is_named, FILE *text)
{
    const struct gpudsp_port *port = output->port;
    fprintf(text, ", %s%s%" PRId64 " out (%s", is_named ? port->name : "",
            is_named && *port->name ? ": " : "", output->items, output->stored_as);
    if (port->rate > 0)
        fprintf(text, " at %s", quantity_text(port->rate, "Hz").text);
    fputc(')', text);
    if (output->slices)
        fprintf(text, " to each of %" PRId64 " files", output->slices->count);
    else if (output->file_count > 1)
        fprintf(text, " across %" PRId64 " files", output->file_count);
}

static void summarize(const struct transfer *transfer, int64_t elapsed_ns)
{
    const struct input *input = transfer->ports.inputs;
    const struct part *part = transfer->outputs->part;
    double seconds = (double)elapsed_ns / SECOND_NS;
    char line[4 * ERROR_TEXT_BYTES] = "";
    FILE *text = fmemopen(line, sizeof line - 1, "w");
    if (!text)
        return;
    if (input->source_name)
        fprintf(text, "%s from item %" PRId64, input->name, transfer->legs->list->index);
    else
        fprintf(text, "%" PRId64 " items in",
                input_items(input, (input->position - input->first) / input->item_bytes));
    for (int i = 0; i < transfer->ports.output_count; i++)
        describe_output(&transfer->outputs[i], transfer->ports.output_count > 1, text);
    fprintf(text, " in %.3f s", seconds);
    if (!input->source_name)
        fprintf(text, ", %.1f MB/s", (double)transfer_bytes_read(transfer) / seconds / 1e6);
    for (int i = 0; i < transfer->ports.input_count; i++)
        input_put_origins(&transfer->ports.inputs[i], transfer->ports.input_count > 1, text);
    if (part)
        fprintf(text, "; part %" PRId64 ", and %" PRId64 " of %" PRId64 " are done", part->index, part->done,
                part->count);
    fclose(text);
    say("%s", line);
}

/* A bar would tear the lines of a table that is going to the same terminal. */
static bool can_show_progress(const struct transfer *transfer)
{
    for (int i = 0; i < transfer->ports.output_count; i++)
        if (transfer->outputs[i].kind == FILE_CSV && !transfer->outputs[i].slices &&
            !transfer->outputs[i].rotation && !*transfer->outputs[i].file.partial_path)
            return false;
    return !transfer->runner->options->quiet && !transfer->pump.is_listener;
}

static int pump_to_the_end(struct transfer *transfer, int64_t started_ns, struct error *error)
{
    struct pump *pump = &transfer->pump;
    bool shows_progress = can_show_progress(transfer);
    for (int news; pump->stream && (news = pump_step(pump, error)) != PUMP_ENDED;) {
        if (news < 0)
            return EXIT_FAILURE;
        if (shows_progress)
            say_progress(transfer_progress(transfer), transfer_bytes_read(transfer),
                         clock_now_ns() - started_ns);
        if (news == PUMP_IDLE)
            pump_sleep(transfer->runner->client, &pump, 1);
    }
    return EXIT_SUCCESS;
}

/* `output_path` may be NULL. */
static int run_one(const struct options *options, const struct chain *chain, const char *output_path,
                   const struct file_type *type, struct error *error)
{
    struct runner runner = {options, chain};
    struct transfer transfer;
    int status = transfer_open(&transfer, &runner, options->arguments[1], error);
    int64_t started_ns = clock_now_ns();
    status = status ? status : session_connect(options, true, &runner.client, error);
    interrupt_catch();
    status = status ? status : transfer_start(&transfer, output_path, type, error);
    status = status ? status : pump_to_the_end(&transfer, started_ns, error);
    status = transfer_end(&transfer, status, error);
    if (status == EXIT_SUCCESS && !options->quiet)
        summarize(&transfer, clock_now_ns() - started_ns);
    say_no_progress();
    /* A reader that has seen enough is no failure, unless that leaves other outputs unwritten. */
    bool reader_left = status == EXIT_FAILURE && error->code == -EPIPE && transfer.ports.output_count == 1 &&
                       !options->split;
    transfer_close(&transfer);
    gpudsp_close(runner.client);
    return reader_left ? EXIT_SUCCESS : status;
}

/* A name that only another option has mentioned is most likely misspelt. */
static int check_named_files(const struct side_options *side, int first, const char *flag,
                             struct error *error)
{
    for (const struct port_options *port = side->named + first; port < side->named + side->named_count;
         port++)
        if (!port->path)
            return error_set(error, -EINVAL, "an option describes '%s', but there is no %s %s=FILE",
                             port->name, flag, port->name);
    return 0;
}

static bool writes_standard_output(const struct options *options)
{
    bool found = options->argument_count == 3 && strcmp(options->arguments[2], "-") == 0;
    for (int i = 0; i < options->outputs.named_count; i++)
        found |= strcmp(options->outputs.named[i].path, "-") == 0;
    return found;
}

static int check_many(const struct options *options, struct error *error)
{
    if (options->part.count)
        return error_set(error, -EINVAL,
                         "--part splits one file; with --out-dir, give each process its own files");
    if (options->outputs.named_count)
        return error_set(error, -EINVAL, "--out names one file, so it cannot go with --out-dir");
    for (int i = 1; i < options->inputs.named_count; i++) {
        struct stat file;
        const char *path = options->inputs.named[i].path;
        if (strcmp(path, "-") == 0 || (stat(path, &file) == 0 && S_ISFIFO(file.st_mode)))
            return error_set(error, -EINVAL,
                             "with --out-dir, --in is read for every file, so it cannot be a pipe");
    }
    return 0;
}

static int check_live(const struct options *options, struct error *error)
{
    const char *what = options->control ? "--control" : NULL;
    for (int i = 1; i < (options->out_dir ? options->argument_count : 2); i++)
        what = listen_source_name(options->arguments[i]) ? "a source" : what;
    if (what && (options->out_dir || options->part.count))
        return error_set(error, -EINVAL, "%s is for one stream, so it cannot go with %s", what,
                         options->out_dir ? "--out-dir" : "--part");
    return 0;
}

static int check_usage(const struct options *options, const char *extension, struct error *error)
{
    if (check_named_files(&options->inputs, 1, "--in", error) < 0 ||
        check_named_files(&options->outputs, 0, "--out", error) < 0 || check_live(options, error) < 0 ||
        (options->out_dir && check_many(options, error) < 0))
        return -EINVAL;
    if (options->rotate_s > 0 && options->part.count)
        return error_set(error, -EINVAL,
                         "--part shares one file among processes, so it cannot go with --rotate");
    if (!options->out_dir && options->argument_count != 3 &&
        (options->argument_count != 2 || !options->outputs.named_count))
        return error_set(error, -EINVAL,
                         "usage: gpudsp run [options] CHAIN INPUT OUTPUT; put the chain in quotes, and for "
                         "many inputs use --out-dir");
    if (!options->out_dir && options->out_ext && !writes_standard_output(options))
        return error_set(error, -EINVAL,
                         "--out-ext is for --out-dir and for '-'; a file's own name tells its kind");
    return name_check_extension(extension, error);
}

static int check_db_range(const struct options *options, const char *extension, struct error *error)
{
    bool has_picture =
        name_file_type(extension)->kind == FILE_PNG ||
        (options->argument_count == 3 && name_file_type(options->arguments[2])->kind == FILE_PNG);
    for (int i = 0; i < options->outputs.named_count; i++)
        has_picture |= name_file_type(options->outputs.named[i].path)->kind == FILE_PNG;
    if (options->db_range.is_given && !has_picture)
        return error_set(error, -EINVAL, "--db-range is for a picture, and no output is a .png");
    return 0;
}

static int run_main(const struct options *options, struct error *error)
{
    char extension[32];
    struct chain chain;
    snprintf(extension, sizeof extension, ".%s",
             options->out_ext ? options->out_ext + (*options->out_ext == '.') : "npy");
    if (check_usage(options, extension, error) < 0 || check_db_range(options, extension, error) < 0)
        return EXIT_USAGE;
    const char *output_path = options->argument_count > 2 ? options->arguments[2] : NULL;
    if (split_check_usage(options, output_path, error) < 0)
        return EXIT_USAGE;
    bool has_own_kind = output_path && (!options->out_ext || strcmp(output_path, "-") != 0);
    int status = chain_load(&chain, options->arguments[0], error) < 0 ? EXIT_USAGE : EXIT_SUCCESS;
    if (status == EXIT_SUCCESS && options->out_dir)
        status = many_run(options, &chain, extension, error);
    else if (status == EXIT_SUCCESS)
        status = run_one(options, &chain, output_path, name_file_type(has_own_kind ? output_path : extension),
                         error);
    chain_release(&chain);
    return status;
}

const struct command command_run = {
    .name = "run",
    .synopsis = "CHAIN INPUT OUTPUT",
    .summary = "Run a chain of operators over a file or a pipe",
    .examples =
        "A file's name tells its kind: SigMF, .wav, .flac, .npy, or raw samples such as .cu8 and .cf32.\n"
        "INPUT may also be DADA, VDIF, GUPPI or .sdriq; or source:NAME, to listen to a source.\n"
        "OUTPUT may also be .csv, .png or .fil. '-' is raw samples on stdin or stdout.\n"
        "With --out, OUTPUT may be left out.\n"
        "CHAIN may be @FILE, or a name from the daemon's configuration. 'gpudsp ops' lists the operators.\n\n"
        "  gpudsp run --rate 2.4M 'psd size=4096 | db' capture.cu8 spectrum.png\n"
        "  gpudsp run 'shift freq=-250k | decimate factor=10' wide.sigmf-meta narrow.sigmf-meta\n"
        "  gpudsp run --start 90s --duration 2s 'psd size=1024 average=64' scan.vdif part.png\n"
        "  gpudsp run 'fir taps=@taps.txt align=center' in.wav out.wav\n"
        "  gpudsp run 'psd size=512' in/*.wav --out-dir out --out-ext csv\n"
        "  gpudsp run --split freq 'channelize size=16' wide.sigmf-meta 'rx/{}.wav'\n"
        "  gpudsp run 'd = expr x - ref; d | psd size=512' a.wav d.png --in ref=b.wav --out d=d.wav\n"
        "  gpudsp run --control knob 'tune freq=98.1M rate=240k | fm_demod' source:fm fm.wav\n"
        "  receiver | gpudsp run --format ci16 --rate 1M --rotate 10min 'decimate factor=4' - night.sigmf\n"
        "  rtl_sdr -f 98.5M -s 2.4M - | gpudsp run --format cu8 --rate 2.4M --out-format ri16 \\\n"
        "      --latency 20ms 'decimate factor=10 | fm_demod deviation=75k | resample rate=48k' - - |\n"
        "      aplay -f S16_LE -r 48000\n",
    .groups = OPTIONS_INPUT | OPTIONS_PORTS | OPTIONS_RUN | OPTIONS_PICTURE,
    .least_arguments = 2,
    .most_arguments = INT_MAX,
    .run = run_main,
};
