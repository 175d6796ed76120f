/* A SigMF recording: a pair of files, or a tar archive of them. */
#include <archive.h>
#include <archive_entry.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/io.h"
#include "client/cli/out/writers.h"

#define COPY_BYTES (64 * KIB)

static int pair_finish(struct output *output, struct error *error)
{
    char *text = sigmf_describe_output(output);
    int status =
        text ? writer_put(output->sidecar.fd, text, strlen(text), error) : error_out_of_memory(error);
    free(text);
    return status < 0 ? status : writer_put(output->sidecar.fd, "\n", 1, error);
}

const struct writer sigmf_writer = {.finish = pair_finish};

/* ---- Archives ---- */

struct packer {
    struct archive *archive;
    struct draft spool; /* A tar file gives a member's size first. Samples of unknown length wait here. */
};

static int check(const struct packer *packer, bool succeeded, struct error *error)
{
    int number = succeeded ? 0 : archive_errno(packer->archive);
    return succeeded ? 0
                     : error_set(error, number > 0 ? -number : -EIO, "%s",
                                 number > 0 ? strerror(number) : "packing failed");
}

/* Starts the member NAME/NAME.extension. */
static int add_member(const struct output *output, const char *extension, int64_t bytes, struct error *error)
{
    const struct packer *packer = output->state;
    const char *name = strcmp(output->path, "-") == 0 ? "recording" : name_base(output->path);
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%.*s/%.*s%s", name_stem_length(name), name, name_stem_length(name), name,
             extension);
    struct archive_entry *entry = archive_entry_new();
    if (!entry)
        return error_out_of_memory(error);
    archive_entry_copy_pathname(entry, path);
    archive_entry_set_mode(entry, AE_IFREG | 0644);
    archive_entry_set_mtime(entry, time(NULL), 0);
    archive_entry_set_size(entry, bytes);
    int status = archive_write_header(packer->archive, entry);
    archive_entry_free(entry);
    return check(packer, status >= ARCHIVE_WARN, error);
}

static int add_bytes(const struct packer *packer, const void *data, size_t bytes, struct error *error)
{
    return check(packer, bytes == 0 || archive_write_data(packer->archive, data, bytes) == (ssize_t)bytes,
                 error);
}

static int add_dataset(const struct output *output, struct error *error)
{
    return add_member(output, SIGMF_DATA,
                      multiply_saturating(output->length, (int64_t)output->port->item_bytes), error);
}

static int archive_begin(struct output *output, struct error *error)
{
    struct packer *packer = writer_allocate(output, sizeof *packer, error);
    if (!packer)
        return error->code;
    packer->spool = DRAFT_NONE;
    if (!(packer->archive = archive_write_new()))
        return error_out_of_memory(error);
    archive_write_set_format_pax(packer->archive);
    if (check(packer, archive_write_open_fd(packer->archive, output->file.fd) == ARCHIVE_OK, error) < 0)
        return error->code;
    if (output->length >= 0)
        return add_dataset(output, error);
    if (!*output->file.partial_path)
        return error_set(error, -EINVAL, "an archive needs the length, which a pipe to a pipe cannot tell");
    return draft_open(&packer->spool, output->path, error);
}

static int archive_put(struct output *output, const void *data, int64_t items, struct error *error)
{
    const struct packer *packer = output->state;
    size_t bytes = (size_t)items * output->port->item_bytes;
    return packer->spool.fd >= 0 ? writer_put(packer->spool.fd, data, bytes, error)
                                 : add_bytes(packer, data, bytes, error);
}

static int add_spooled(const struct output *output, struct error *error)
{
    const struct packer *packer = output->state;
    char block[COPY_BYTES];
    int status = add_dataset(output, error);
    for (int64_t at = 0, got = COPY_BYTES; status == 0 && got == COPY_BYTES; at += got) {
        got = io_read_all_at(packer->spool.fd, block, sizeof block, at);
        status = got < 0 ? error_from_errno(error, "reading it back")
                         : add_bytes(packer, block, (size_t)got, error);
    }
    return status;
}

static int archive_finish(struct output *output, struct error *error)
{
    const struct packer *packer = output->state;
    if (packer->spool.fd >= 0 && add_spooled(output, error) < 0)
        return error->code;
    char *text = sigmf_describe_output(output);
    int status =
        text ? add_member(output, SIGMF_META, (int64_t)strlen(text), error) : error_out_of_memory(error);
    status = status < 0 ? status : add_bytes(packer, text, strlen(text), error);
    free(text);
    return status < 0 ? status : check(packer, archive_write_close(packer->archive) == ARCHIVE_OK, error);
}

static void archive_close(struct output *output)
{
    struct packer *packer = output->state;
    /* Or an unfinished member would be filled up with zeros. */
    if (packer->archive)
        archive_write_fail(packer->archive);
    archive_write_free(packer->archive);
    draft_close(&packer->spool);
}

const struct writer sigmf_archive_writer = {archive_begin, archive_put, archive_finish, archive_close};
