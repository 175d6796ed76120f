#include "client/cli/output.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/io.h"
#include "client/cli/names.h"

#define PARTIAL_SUFFIX ".partial"

/* Beside the real file, so that renaming is atomic and a link to it stays a link. */
static int open_partial(struct output *output, const char *path, const struct stat *old, struct error *error)
{
    if (old && access(path, W_OK) < 0)
        return error_from_errno(error, "cannot write it");
    if (!old || !realpath(path, output->path))
        snprintf(output->path, sizeof output->path, "%s", path);
    const char *slash = strrchr(output->path, '/'), *base = slash ? slash + 1 : output->path;
    snprintf(output->partial_path, sizeof output->partial_path, "%.*s.%.200s.XXXXXX" PARTIAL_SUFFIX,
             (int)(base - output->path), output->path, base);
    output->fd = mkostemps(output->partial_path, strlen(PARTIAL_SUFFIX), O_CLOEXEC);
    if (output->fd < 0) {
        *output->partial_path = '\0';
        return error_from_errno(error, "cannot create it");
    }
    mode_t mask = umask(0);
    umask(mask);
    fchmod(output->fd, old ? old->st_mode & 0777 : 0666 & ~mask);
    return 0;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static int open_file(struct output *output, const char *path, const struct input *input, struct error *error)
{
    struct stat old, standard = {0};
    fstat(STDOUT_FILENO, &standard);
    bool exists = (strcmp(path, "-") == 0 ? fstat(STDOUT_FILENO, &old) : stat(path, &old)) == 0;
    bool is_stdout = strcmp(path, "-") == 0 || (exists && is_same_file(&old, &standard));
    if (name_refuse_container(path, error) < 0)
        return -EINVAL;
    if (exists && S_ISREG(old.st_mode) && is_same_file(&old, &input->file))
        return error_set(error, -EINVAL, "it is the input too; choose another name");
    if (!is_stdout && (!exists || S_ISREG(old.st_mode)))
        return open_partial(output, path, exists ? &old : NULL, error);
    output->fd = is_stdout ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_WRONLY | O_CLOEXEC);
    if (output->fd < 0)
        return error_from_errno(error, "cannot open it");
    return isatty(output->fd) ? error_set(error, -EINVAL, "it is a terminal; name a file, or use a pipe") : 0;
}

int output_open(struct output *output, const char *path, const struct input *input, struct error *error)
{
    *output = (struct output){.name = strcmp(path, "-") == 0 ? "standard output" : path,
                              .fd = -1,
                              .is_npy = name_ends_with(path, ".npy")};
    int status = open_file(output, path, input, error);
    if (status < 0)
        error_prefix(error, "%s: ", output->name);
    return status;
}

int output_write(struct output *output, const void *data, size_t bytes, struct error *error)
{
    return io_write_all(output->fd, data, bytes) == 0
               ? 0
               : error_from_errno(error, "cannot write %s", output->name);
}

static int write_header(struct output *output, int64_t length, struct error *error)
{
    char header[NPY_WRITTEN_HEADER_BYTES];
    output->npy.shape[output->time_axis] = length;
    npy_format_header(&output->npy, header);
    return output_write(output, header, sizeof header, error);
}

int output_begin(struct output *output, const gpudsp_plan *plan, const struct input *input, int64_t length,
                 struct error *error)
{
    if (!output->is_npy)
        return 0;
    if (length < 0 && !*output->partial_path)
        return error_set(error, -EINVAL,
                         "%s: an .npy header needs the length, which a pipe to a pipe cannot tell",
                         output->name);
    const struct gpudsp_plan_info *info = gpudsp_plan_info(plan);
    const char *format = info->output_format;
    /* NumPy has no complex integers, so those get a last axis of 2. */
    bool is_complex = format[0] == 'c', as_pairs = is_complex && format[1] != 'f';
    struct npy *npy = &output->npy;
    *npy = (struct npy){.kind = is_complex && !as_pairs ? 'c' : format[1],
                        .element_bytes = name_sample_bytes(format) / (as_pairs ? 2 : 1),
                        .big_endian = name_ends_with(format, "_be")};
    if (input->has_record_axis)
        npy->shape[npy->rank++] = input->records;
    output->time_axis = npy->rank++;
    for (int i = 0; i < info->output_rank; i++)
        npy->shape[npy->rank++] = gpudsp_plan_axis(plan, i)->length;
    if (as_pairs)
        npy->shape[npy->rank++] = 2;
    /* A file's header stays blank until the end, so that one left by a crash does not pass for whole. */
    if (*output->partial_path)
        return output_write(output, (char[NPY_WRITTEN_HEADER_BYTES]){0}, NPY_WRITTEN_HEADER_BYTES, error);
    return write_header(output, length, error);
}

int output_finish(struct output *output, int64_t length, struct error *error)
{
    bool is_partial = *output->partial_path;
    if (is_partial && output->is_npy && lseek(output->fd, 0, SEEK_SET) == 0 &&
        write_header(output, length, error) < 0)
        return error->code;
    int status = close(output->fd);
    output->fd = -1;
    if (status < 0 || (is_partial && rename(output->partial_path, output->path) < 0))
        return error_from_errno(error, "cannot write %s", output->name);
    *output->partial_path = '\0';
    return 0;
}

void output_close(struct output *output)
{
    if (output->fd >= 0)
        close(output->fd);
    if (*output->partial_path)
        unlink(output->partial_path);
}
