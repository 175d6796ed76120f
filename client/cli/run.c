/* gpudsp run */
#include <inttypes.h>
#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "client/cli/many.h"
#include "client/cli/say.h"

static void summarize(const struct transfer *transfer, int64_t elapsed_ns)
{
    const struct output *output = &transfer->output;
    const struct part *part = output->part;
    double seconds = (double)elapsed_ns / SECOND_NS, rate_hz = output->info->output_rate;
    char parts[96] = "";
    if (part)
        snprintf(parts, sizeof parts, "; part %" PRId64 ", and %" PRId64 " of %" PRId64 " are done",
                 part->index, part->done, part->count);
    say("%" PRId64 " items in, %" PRId64 " out (%s%s%s) in %.3f s, %.1f MB/s%s",
        transfer_bytes_read(transfer) / transfer->input.item_bytes, output->items, output->stored_as,
        rate_hz > 0 ? " at " : "", rate_hz > 0 ? quantity_text(rate_hz, "Hz").text : "", seconds,
        (double)transfer_bytes_read(transfer) / seconds / 1e6, parts);
}

static int pump_to_the_end(struct transfer *transfer, int64_t started_ns, struct error *error)
{
    struct pump *pump = &transfer->pump;
    const struct options *options = transfer->runner->options;
    /* A bar would tear the lines of a table that is going to the same terminal. */
    bool shows_progress =
        !options->quiet && (transfer->output.kind != FILE_CSV || *transfer->output.file.partial_path);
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

static int run_one(const struct options *options, const struct chain *chain, const struct file_type *type,
                   struct error *error)
{
    struct runner runner = {options, chain};
    struct transfer transfer;
    int status = transfer_open(&transfer, &runner, options->arguments[1], error);
    int64_t started_ns = clock_now_ns();
    status = status ? status : session_connect(options, true, &runner.client, error);
    pump_catch_signals();
    status = status ? status : transfer_start(&transfer, options->arguments[2], type, error);
    status = status ? status : pump_to_the_end(&transfer, started_ns, error);
    status = status ? status : transfer_finish(&transfer, error);
    if (status == EXIT_SUCCESS && !options->quiet)
        summarize(&transfer, clock_now_ns() - started_ns);
    if (status == EXIT_SUCCESS && pump_interruption() && pump_interruption() != SIGINT &&
        transfer.input.is_pipe) {
        error_format(error, -EINTR, "stopped by a signal; the output has what had come by then");
        status = EXIT_FAILURE;
    }
    say_no_progress();
    /* A reader that has seen enough is no failure. */
    bool reader_left = status == EXIT_FAILURE && error->code == -EPIPE;
    transfer_close(&transfer);
    gpudsp_close(runner.client);
    return reader_left ? EXIT_SUCCESS : status;
}

static int check_usage(const struct options *options, const char *extension, struct error *error)
{
    if (options->out_dir && options->part.count)
        return error_set(error, -EINVAL,
                         "--part splits one file; with --out-dir, give each process its own files");
    if (!options->out_dir && options->argument_count != 3)
        return error_set(error, -EINVAL,
                         "usage: gpudsp run [options] CHAIN INPUT OUTPUT; put the chain in quotes, and for "
                         "many inputs use --out-dir");
    if (!options->out_dir && options->out_ext && strcmp(options->arguments[2], "-") != 0)
        return error_set(error, -EINVAL,
                         "--out-ext is for --out-dir and for '-'; a file's own name tells its kind");
    if (!*name_file_type(extension)->extension && !name_ends_with(extension, ".raw") &&
        !name_ends_with(extension, ".bin"))
        return error_set(error, -EINVAL,
                         "--out-ext: '%s' is not npy, wav, flac, sigmf, sigmf-meta, csv, png, raw or a "
                         "format such as cf32",
                         extension + 1);
    return 0;
}

static int run_main(const struct options *options, struct error *error)
{
    char extension[32];
    struct chain chain;
    snprintf(extension, sizeof extension, ".%s",
             options->out_ext ? options->out_ext + (*options->out_ext == '.') : "npy");
    if (check_usage(options, extension, error) < 0)
        return EXIT_USAGE;
    int status = session_load_chain(&chain, options->arguments[0], error);
    if (status == EXIT_SUCCESS && options->out_dir)
        status = many_run(options, &chain, extension, error);
    else if (status == EXIT_SUCCESS)
        status = run_one(options, &chain,
                         name_file_type(options->out_ext ? extension : options->arguments[2]), error);
    arrays_release(&chain.arrays);
    return status;
}

const struct command command_run = {
    .name = "run",
    .synopsis = "CHAIN INPUT OUTPUT",
    .summary = "Run a chain of operators over a file or a pipe",
    .examples =
        "A file's name tells its kind: SigMF, .wav, .flac, .npy, or raw samples such as .cu8 and .cf32.\n"
        "OUTPUT may also be .csv or .png. '-' is raw samples on stdin or stdout.\n"
        "CHAIN may be a name from the daemon's configuration. 'gpudsp ops' lists the operators.\n\n"
        "  gpudsp run --rate 2.4M 'psd size=4096 | db' capture.cu8 spectrum.png\n"
        "  gpudsp run 'shift freq=-250k | decimate factor=10' wide.sigmf-meta narrow.sigmf-meta\n"
        "  gpudsp run 'fir taps=@taps.txt align=center' in.wav out.wav\n"
        "  gpudsp run 'psd size=512' in/*.wav --out-dir out --out-ext csv\n"
        "  rtl_sdr -f 98.5M -s 2.4M - | gpudsp run --format cu8 --rate 2.4M --out-format ri16 \\\n"
        "      --latency 20ms 'decimate factor=10 | fm_demod deviation=75k | resample rate=48k' - - |\n"
        "      aplay -f S16_LE -r 48000\n",
    .groups = OPTIONS_INPUT | OPTIONS_RUN,
    .least_arguments = 2,
    .most_arguments = INT_MAX,
    .run = run_main,
};
