/* The plain source: a file, read by several threads, or a pipe. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "client/cli/files/parallel.h"
#include "client/cli/in/readers.h"

static int64_t read_file(struct input *input, char *to, int64_t bytes, int64_t offset, struct error *error)
{
    int number = parallel_read(input->fd, to, bytes, offset);
    if (number == 0)
        return bytes;
    return error_set(error, -number, "%s", number == ENODATA ? "it has become shorter" : strerror(number));
}

static int64_t read_pipe(struct input *input, char *to, int64_t bytes, int64_t offset, struct error *error)
{
    (void)offset;
    ssize_t got = TEMP_FAILURE_RETRY(read(input->fd, to, (size_t)bytes));
    return got < 0 ? error_set(error, -EIO, "%s", strerror(errno)) : got;
}

int bytes_open(struct input *input, const char *path, struct error *error)
{
    static const struct source file_source = {read_file}, pipe_source = {read_pipe};
    input->fd =
        strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
    if (input->fd < 0 || fstat(input->fd, &input->file) < 0)
        return error_from_errno(error, "cannot open it");
    if (S_ISDIR(input->file.st_mode) || isatty(input->fd))
        return error_set(error, -EINVAL, "it is a %s, not samples",
                         isatty(input->fd) ? "terminal" : "folder");
    input->is_pipe = !S_ISREG(input->file.st_mode);
    input->source = input->is_pipe ? &pipe_source : &file_source;
    if (input->is_pipe) {
        fcntl(input->fd, F_SETPIPE_SZ, (int)MIB);
    } else {
        input->data_offset = lseek(input->fd, 0, SEEK_CUR);
        input->record_bytes = max64(0, input->file.st_size - input->data_offset);
    }
    return 0;
}
