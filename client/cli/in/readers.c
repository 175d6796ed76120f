/* The table of readers, and the choice of one for a file. */
#include "client/cli/in/readers.h"

#include <string.h>
#include <unistd.h>

#include "base/io.h"
#include "client/cli/common/say.h"

#define START_BYTES 4096
#define LEAST_START_BYTES 16

static bool is_filterbank(const char *start, int64_t bytes)
{
    return bytes >= 16 && memcmp(start, "\14\0\0\0HEADER_START", 16) == 0;
}

static int refuse_filterbank(struct input *input, const struct asked *asked, struct error *error)
{
    char start[16];
    (void)asked;
    if (!is_filterbank(start, io_read_all_at(input->fd, start, sizeof start, 0)))
        return error_set(error, NO_HEADER, "it has no SIGPROC header");
    return error_set(error, -EINVAL,
                     "SIGPROC files can be written, but not read; give --skip, --format and --channels");
}

static const struct reader filterbank_reader = {"a SIGPROC file", is_filterbank, refuse_filterbank};

/* A kind that is not here cannot be read, unless it is raw samples or a SigMF pair. */
static const struct reader *const readers[FILE_KINDS] = {
    [FILE_NPY] = &npy_reader,
    [FILE_WAV] = &wav_reader,
    [FILE_RF64] = &wav_reader,
    [FILE_W64] = &w64_reader,
    [FILE_FLAC] = &flac_reader,
    [FILE_SIGMF_ARCHIVE] = &sigmf_archive_reader,
    [FILE_SIGMF_COMPRESSED] = &sigmf_archive_reader,
    [FILE_SDRIQ] = &sdriq_reader,
    [FILE_DADA] = &dada_reader,
    [FILE_VDIF] = &vdif_reader,
    [FILE_GUPPI] = &guppi_reader,
    [FILE_FILTERBANK] = &filterbank_reader,
};

/* A header that is taken for samples would spoil the result, whatever the file is called. */
static enum file_kind kind_by_start(const char *start, int64_t bytes)
{
    for (int kind = 0; kind < FILE_KINDS && bytes >= LEAST_START_BYTES; kind++)
        if (readers[kind] && readers[kind]->is_at_start && readers[kind]->is_at_start(start, bytes))
            return kind;
    return FILE_RAW;
}

int readers_check_pipe(const char *start, int64_t bytes, struct error *error)
{
    enum file_kind found = kind_by_start(start, bytes);
    if (found == FILE_RAW)
        return 0;
    return error_set(error, -EINVAL,
                     "it is %s, and a pipe takes only raw samples; give the file's name instead",
                     readers[found]->what);
}

static bool is_sigmf_base(const char *path)
{
    char meta[PATH_MAX];
    struct stat file;
    name_in_pair(path, SIGMF_META, meta);
    return (stat(path, &file) < 0 || S_ISDIR(file.st_mode)) && access(meta, F_OK) == 0;
}

/* These kinds' extensions are also given to plain samples, which then need --format. */
static int describe_or_take_raw(struct input *input, const struct asked *asked, struct error *error)
{
    const struct reader *reader = readers[input->kind];
    int status = input->is_pipe ? error_set(error, NO_HEADER, "the header of %s cannot be read from a pipe",
                                            reader->what)
                                : reader->describe(input, asked, error);
    if (status != NO_HEADER)
        return status;
    if (!asked->format) {
        error_append(error, "; if it is raw samples, give --format");
        return error->code = -EINVAL;
    }
    say_warning("%s: %s, so it is read as raw samples", input->name, error->text);
    input->kind = FILE_RAW;
    return 0;
}

int readers_open(struct input *input, const char *path, const struct asked *asked, struct error *error)
{
    const struct file_type *type = name_file_type(path);
    char start[START_BYTES];
    input->kind = strcmp(path, "-") != 0 && is_sigmf_base(path) ? FILE_SIGMF : type->kind;
    if (input->kind == FILE_SIGMF && asked->skips)
        return error_set(error, -EINVAL, "--skip is for raw samples; SigMF has core:header_bytes for that");
    if (input->kind == FILE_SIGMF)
        return sigmf_open_pair(input, path, error);
    if (bytes_open(input, path, error) < 0)
        return error->code;
    enum file_kind found = kind_by_start(start, io_read_all_at(input->fd, start, sizeof start, 0));
    if (asked->skips || found != FILE_RAW)
        input->kind = asked->skips ? FILE_RAW : found;
    if (input->kind == FILE_RAW)
        return 0;
    if (!readers[input->kind])
        return error_set(error, -EINVAL, "%s files cannot be read; use SigMF, WAV, FLAC, .npy or raw samples",
                         type->extension);
    return name_is_instrument(input->kind) ? describe_or_take_raw(input, asked, error)
                                           : readers[input->kind]->describe(input, asked, error);
}
