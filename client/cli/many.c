#include "client/cli/many.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "client/cli/files/pattern.h"
#include "client/cli/interrupt.h"
#include "client/cli/say.h"

struct file {
    const char *input;
    char *output;
    int order; /* on the command line */
    bool is_repeat;
};

struct slot {
    struct runner runner;
    struct transfer transfer;
    const struct file *file; /* NULL if it is free */
};

struct many {
    struct file *files;
    int count, next;
    int finished, failed, worst_status;
    int64_t finished_bytes;
    struct slot slots[MOST_PUMPS];
    int slot_count;
    struct kept_files kept;
};

/* ---- Naming ---- */

static int by_order(const void *a, const void *b)
{
    return ((const struct file *)a)->order - ((const struct file *)b)->order;
}

static int by_output(const void *a, const void *b)
{
    int order = strcmp(((const struct file *)a)->output, ((const struct file *)b)->output);
    return order ? order : by_order(a, b);
}

/* A pattern such as rec* matches both files of a SigMF pair. */
static bool is_same_recording(const char *a, const char *b)
{
    bool are_sigmf = name_file_type(a)->kind == FILE_SIGMF && name_file_type(b)->kind == FILE_SIGMF;
    return are_sigmf ? strncmp(a, b, (size_t)name_stem_length(a) + 1) == 0 : strcmp(a, b) == 0;
}

static int drop_repeats(struct many *many, struct error *error)
{
    struct file *files = many->files;
    qsort(files, (size_t)many->count, sizeof *files, by_output);
    for (int i = 1; i < many->count; i++) {
        files[i].is_repeat = strcmp(files[i].output, files[i - 1].output) == 0;
        if (files[i].is_repeat && !is_same_recording(files[i].input, files[i - 1].input))
            return error_set(error, -EINVAL, "%s and %s would both become %s", files[i - 1].input,
                             files[i].input, files[i].output);
    }
    qsort(files, (size_t)many->count, sizeof *files, by_order);
    int kept = 0;
    for (int i = 0; i < many->count; i++) {
        if (files[i].is_repeat)
            free(files[i].output);
        else
            files[kept++] = files[i];
    }
    many->count = kept;
    return 0;
}

static int name_files(struct many *many, const struct options *options, const char *extension,
                      struct error *error)
{
    if (!(many->files = calloc((size_t)options->argument_count, sizeof *many->files)))
        return error_out_of_memory(error);
    for (; many->count + 1 < options->argument_count; many->count++) {
        struct file *file = &many->files[many->count];
        *file = (struct file){.input = options->arguments[many->count + 1], .order = many->count};
        const char *base = name_base(file->input);
        if (strcmp(file->input, "-") == 0)
            return error_set(error, -EINVAL,
                             "--out-dir names each output after its input, and '-' has no name");
        if (asprintf(&file->output, "%s/%.*s%s%s", options->out_dir, name_stem_length(base), base,
                     options->split ? "_" PATTERN_MARK : "", extension) < 0)
            return error_out_of_memory(error);
    }
    /* Of the inputs a.wav and a_1.wav, the first may be split or rotated onto the second. */
    if ((options->split || options->rotate_s > 0) &&
        clash_keep(&many->kept, options->arguments + 1, many->count, error) < 0)
        return error->code;
    return drop_repeats(many, error);
}

/* With any folders above it. */
static int make_folder(const char *path, struct error *error)
{
    char part[PATH_MAX];
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        snprintf(part, sizeof part, "%.*s/", (int)(end - path), path);
        struct stat folder;
        if (stat(part, &folder) < 0 && mkdir(part, 0777) < 0 && (errno != EEXIST || stat(part, &folder) < 0))
            return error_from_errno(error, "cannot create the folder %s", path);
    }
    return 0;
}

/* ---- Running ---- */

static void retire(struct many *many, struct slot *slot, int status, const struct error *error)
{
    if (status && (error->code != -EINTR || pump_is_live(&slot->transfer.pump))) {
        bool is_named = strstr(error->text, slot->file->input);
        say("%s%s%s", is_named ? "" : slot->file->input, is_named ? "" : ": ", error->text);
    }
    *(status ? &many->failed : &many->finished) += 1;
    many->worst_status = status > many->worst_status ? status : many->worst_status;
    many->finished_bytes += transfer_bytes_read(&slot->transfer);
    transfer_close(&slot->transfer);
    slot->file = NULL;
}

static void start_next(struct many *many, struct slot *slot)
{
    struct error error;
    const struct file *file = slot->file = &many->files[many->next++];
    int status = transfer_open(&slot->transfer, &slot->runner, file->input, &error);
    status =
        status ? status : transfer_start(&slot->transfer, file->output, name_file_type(file->output), &error);
    if (status)
        retire(many, slot, status, &error);
}

/* Returns whether anything happened. */
static bool step(struct many *many, struct slot *slot)
{
    struct error error;
    if (!slot->file && (many->next == many->count || interrupt_signal()))
        return false;
    if (!slot->file) {
        start_next(many, slot);
        return true;
    }
    int news = pump_step(&slot->transfer.pump, &error);
    if (news < 0 || news == PUMP_ENDED)
        retire(many, slot, transfer_end(&slot->transfer, news < 0 ? EXIT_FAILURE : EXIT_SUCCESS, &error),
               &error);
    return news != PUMP_IDLE;
}

static void run_all(struct many *many, gpudsp_client *client, bool shows_progress, int64_t started_ns)
{
    for (;;) {
        struct pump *pumps[MOST_PUMPS];
        double done = many->finished + many->failed;
        int64_t bytes = many->finished_bytes;
        int busy = 0;
        bool moved = false;
        for (struct slot *slot = many->slots; slot < many->slots + many->slot_count; slot++) {
            moved |= step(many, slot);
            if (!slot->file)
                continue;
            pumps[busy++] = &slot->transfer.pump;
            done += fmax(0, transfer_progress(&slot->transfer));
            bytes += transfer_bytes_read(&slot->transfer);
        }
        if (!moved && !busy)
            return;
        if (shows_progress)
            say_progress(done / many->count, bytes, clock_now_ns() - started_ns);
        if (!moved)
            pump_sleep(client, pumps, busy);
    }
}

static int connect_and_run(struct many *many, const struct options *options, const struct chain *chain,
                           struct error *error)
{
    gpudsp_client *client;
    int64_t started_ns = clock_now_ns();
    int status = session_connect(options, true, &client, error);
    if (status)
        return status;
    /* One split input may take all the open files and memory that there are. */
    many->slot_count = options->split ? 1 : MOST_PUMPS;
    for (int i = 0; i < many->slot_count; i++)
        many->slots[i].runner =
            (struct runner){options, chain, client, many->kept.places ? &many->kept : NULL};
    interrupt_catch();
    run_all(many, client, !options->quiet, started_ns);
    gpudsp_close(client);
    if (many->finished < many->count) {
        error_format(error, -EIO, "%s%d of %d files were not done", interrupt_signal() ? "interrupted: " : "",
                     many->count - many->finished, many->count);
        return many->worst_status ? many->worst_status : EXIT_FAILURE;
    }
    if (!options->quiet)
        say("%d files, %s in, in %.3f s", many->count, quantity_bytes_text(many->finished_bytes).text,
            (double)(clock_now_ns() - started_ns) / SECOND_NS);
    return EXIT_SUCCESS;
}

int many_run(const struct options *options, const struct chain *chain, const char *extension,
             struct error *error)
{
    struct many many = {0};
    int status = name_files(&many, options, extension, error) < 0 || make_folder(options->out_dir, error) < 0
                     ? EXIT_USAGE
                     : connect_and_run(&many, options, chain, error);
    for (int i = 0; i < many.count; i++)
        free(many.files[i].output);
    free(many.files);
    clash_release(&many.kept);
    return status;
}
