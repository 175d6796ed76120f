#include "client/cli/out/output.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "client/cli/out/writers.h"

static const struct writer raw_writer = {.takes_records = true};

static const struct writer *const writers[FILE_KINDS] = {
    [FILE_RAW] = &raw_writer,        [FILE_NPY] = &npy_writer,
    [FILE_WAV] = &sound_writer,      [FILE_RF64] = &sound_writer,
    [FILE_W64] = &sound_writer,      [FILE_FLAC] = &sound_writer,
    [FILE_SIGMF] = &sigmf_writer,    [FILE_SIGMF_ARCHIVE] = &sigmf_archive_writer,
    [FILE_CSV] = &csv_writer,        [FILE_PNG] = &png_writer,
    [FILE_FILTERBANK] = &fil_writer,
};

static int blame(const struct output *output, const char *verb, int status, struct error *error)
{
    if (status < 0 && !output->slices && !output->rotation)
        error_prefix(error, "%s%s: ", verb,
                     strcmp(output->path, "-") == 0 ? "standard output" : output->path);
    return status;
}

int output_list_files(const char *path, enum file_kind kind, char files[2][PATH_MAX])
{
    if (kind != FILE_SIGMF) {
        snprintf(files[0], PATH_MAX, "%s", path);
        return 1;
    }
    name_in_pair(path, SIGMF_DATA, files[0]);
    name_in_pair(path, SIGMF_META, files[1]);
    return 2;
}

/* An archive of unknown length waits in a pair of files. */
int output_descriptors(const struct output *output)
{
    if (output->kind == FILE_SIGMF_ARCHIVE && output->length < 0)
        return 3;
    return output->kind == FILE_SIGMF ? 2 : 1;
}

static int open_files(struct output *output, struct error *error)
{
    char files[2][PATH_MAX];
    const char *path = output->kind == FILE_SIGMF ? files[0] : output->path;
    const char *mark = output->is_live ? output->mark : NULL;
    if (output->kind == FILE_SIGMF && strcmp(output->path, "-") == 0)
        return error_set(error, -EINVAL, "SigMF is two files; only an archive, .sigmf, can go to a pipe");
    if (output_list_files(output->path, output->kind, files) == 2 &&
        draft_open(&output->sidecar, files[1], mark, error) < 0)
        return error->code;
    if (output->part)
        return part_join(output->part, path, output->writer->header_bytes, &output->file, error);
    if (draft_open(&output->file, path, mark, error) < 0)
        return error->code;
    if (output->kind != FILE_CSV && isatty(output->file.fd))
        return error_set(error, -EINVAL, "it is a terminal; name a file, use a pipe, or say --out-ext csv");
    return 0;
}

static int checkpoint(struct output *output, struct error *error)
{
    bool is_needed = output->is_live && *output->file.partial_path && output->writer->checkpoint;
    return is_needed ? output->writer->checkpoint(output, error) : 0;
}

static int check_format(const struct output *output, struct error *error)
{
    struct format format = name_format(output->port->format);
    bool is_sigmf = output->kind == FILE_SIGMF || output->kind == FILE_SIGMF_ARCHIVE;
    bool is_half = format.kind == FORMAT_FLOAT && format.width == 2;
    if ((is_sigmf && (format.packed_bits || is_half)) || (output->kind == FILE_NPY && format.packed_bits))
        return error_set(error, -EINVAL, "%s has no type for %s; write raw samples",
                         is_sigmf ? "SigMF" : "NumPy", output->port->format);
    return 0;
}

static int begin(struct output *output, struct error *error)
{
    naming_settle(output);
    const struct writer *writer = writers[output->kind];
    if (!writer)
        return error_set(error, -EINVAL,
                         "such files cannot be written; use SigMF, WAV, FLAC, .npy, CSV, PNG or raw samples");
    if (output->input->records > 1 && !writer->takes_records)
        return error_set(error, -EINVAL, "such a file holds one record, and there are several; use .npy");
    if (output->part && writer->write)
        return error_set(error, -EINVAL, "parts can write only raw samples, .npy, .fil or a SigMF pair");
    if (check_format(output, error) < 0)
        return -EINVAL;
    output->writer = writer;
    if (open_files(output, error) < 0 || (writer->begin && writer->begin(output, error) < 0))
        return error->code;
    return checkpoint(output, error);
}

static void prepare(struct output *output)
{
    if (!*output->mark)
        snprintf(output->mark, sizeof output->mark, "%06x", (unsigned)clock_now_ns() & 0xffffff);
    output->stored_as = output->port->format;
    output->file = output->sidecar = DRAFT_NONE;
}

int output_open(struct output *output, struct error *error)
{
    prepare(output);
    return blame(output, "", begin(output, error), error);
}

int output_open_with(struct output *output, const struct writer *writer, struct error *error)
{
    prepare(output);
    output->writer = writer;
    return writer->begin(output, error);
}

/* What a live input has given is written in order, so that no end of this process leaves a hole in it.
 * Parts share their file with other hosts. */
static int put_items(struct output *output, const void *data, int64_t items, struct error *error)
{
    int64_t bytes = items * (int64_t)output->port->item_bytes;
    if (output->is_live || output->part || !*output->file.partial_path)
        return writer_put(output->file.fd, data, (size_t)bytes, error);
    int number = parallel_write(output->file.fd, data, bytes, &output->trials);
    return number ? error_set(error, -number, "%s", strerror(number)) : 0;
}

int output_write(struct output *output, const void *data, int64_t items, struct error *error)
{
    int status = (output->writer->write ? output->writer->write : put_items)(output, data, items, error);
    output->items += status == 0 ? items : 0;
    status = status < 0 ? status : checkpoint(output, error);
    output->has_failed = status < 0;
    return blame(output, "cannot write ", status, error);
}

static int finish(struct output *output, struct error *error)
{
    output->is_finished = true;
    if (output->length < 0)
        output->length = output->items;
    if (output->slices)
        return output->writer->finish(output, error);
    if (output->part && part_mark_done(output->part, &output->file, error) < 0)
        return error->code;
    bool is_last = !output->part || output->part->is_last;
    return is_last && output->writer->finish ? output->writer->finish(output, error) : 0;
}

static int publish(struct output *output, struct error *error)
{
    if (output->writer->publish)
        return output->writer->publish(output, error);
    if (output->part && !output->part->is_last)
        return 0;
    if (draft_publish(&output->file) < 0 || (output->sidecar.fd >= 0 && draft_publish(&output->sidecar) < 0))
        return error_set(error, -EIO, "%s", strerror(errno));
    if (output->part)
        part_tidy(output->part);
    return 0;
}

int output_finish(struct output *output, struct error *error)
{
    return blame(output, "cannot write ", finish(output, error), error);
}

int output_publish(struct output *output, struct error *error)
{
    return blame(output, "cannot write ", publish(output, error), error);
}

/* A write that failed may have left whole items, and part of one. */
static void keep_whole_items(struct output *output)
{
    int64_t item_bytes = (int64_t)output->port->item_bytes, header_bytes = output->writer->header_bytes;
    int64_t items = max64(0, lseek(output->file.fd, 0, SEEK_END) - header_bytes) / item_bytes;
    if (ftruncate(output->file.fd, header_bytes + items * item_bytes) == 0)
        output->items = items;
}

const char *output_salvage(struct output *output)
{
    struct error ignored;
    struct draft *file = &output->file;
    if (output->writer && output->writer->salvage)
        return output->writer->salvage(output);
    if (!output->writer || !*file->partial_path)
        return NULL;
    if (output->has_failed && !output->writer->write)
        keep_whole_items(output);
    if (output->items == 0)
        return NULL;
    output->length = output->items;
    bool is_whole = !output->is_finished && finish(output, &ignored) == 0;
    /* A picture has nothing until it is whole. */
    if (!is_whole && (output->kind == FILE_PNG || lseek(file->fd, 0, SEEK_END) <= 0))
        return NULL;
    file->is_kept = output->sidecar.is_kept = true;
    bool is_taken = access(file->path, F_OK) == 0 || access(output->sidecar.path, F_OK) == 0;
    return is_whole && !is_taken && publish(output, &ignored) == 0 ? output->path : file->partial_path;
}

void output_close(struct output *output)
{
    if (!output->writer)
        return;
    if (output->state && output->writer->close)
        output->writer->close(output);
    free(output->state);
    draft_close(&output->file);
    draft_close(&output->sidecar);
}
