#include "client/cli/transfer/many.h"

#include <string.h>

#include "client/cli/files/pattern.h"
#include "client/cli/transfer/queue.h"

struct file {
    const char *input;
    char *output;
    int order; /* on the command line */
    bool is_repeat;
};

struct many {
    const struct chain *chain;
    struct file *files;
    int count;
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

/* ---- Running ---- */

static int start_file(void *context, int index, int slot, struct transfer *transfer, struct runner *runner,
                      struct error *error)
{
    const struct many *many = context;
    const struct file *file = &many->files[index];
    (void)slot;
    runner->chain = many->chain;
    int status = transfer_open(transfer, runner, file->input, error);
    return status ? status : transfer_start(transfer, file->output, name_file_type(file->output), error);
}

static const char *name_file(void *many, int index)
{
    return ((const struct many *)many)->files[index].input;
}

int many_run(const struct options *options, const struct chain *chain, const char *extension,
             struct error *error)
{
    struct many many = {.chain = chain};
    int status = name_files(&many, options, extension, error) < 0 ? EXIT_USAGE : EXIT_SUCCESS;
    /* One split input may take all the open files and memory that there are. */
    struct queue queue = {.options = options,
                          .kept = many.kept.places ? &many.kept : NULL,
                          .count = many.count,
                          .most_at_once = options->split ? 1 : MOST_PUMPS,
                          .context = &many,
                          .start = start_file,
                          .name = name_file};
    status = status ? status : queue_run(&queue, error);
    for (int i = 0; i < many.count; i++)
        free(many.files[i].output);
    free(many.files);
    clash_release(&many.kept);
    return status;
}
