/* The plain source: a file, read by several threads, or a pipe. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "base/io.h"
#include "client/cli/in/readers.h"

#define MOST_READERS 8 /* one thread copies from the page cache at a fraction of the link's speed */
#define BYTES_FOR_A_READER MIB

struct share {
    pthread_t thread;
    bool has_thread;
    int fd, error_number;
    char *to;
    int64_t bytes, offset;
};

static void *read_share(void *data)
{
    struct share *share = data;
    ssize_t bytes = io_read_all_at(share->fd, share->to, (size_t)share->bytes, share->offset);
    share->error_number = bytes == share->bytes ? 0 : bytes < 0 ? errno : ENODATA;
    return NULL;
}

/* Half of the cores at most. Threads that queue for a core make the daemon, and so live jobs, queue too. */
static int64_t reader_count(int64_t bytes)
{
    cpu_set_t cores;
    int64_t spare = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) / 2 : MOST_READERS;
    return clamp64(min64(bytes / BYTES_FOR_A_READER, spare), 1, MOST_READERS);
}

static int64_t read_file(struct input *input, char *to, int64_t bytes, int64_t offset, struct error *error)
{
    struct share shares[MOST_READERS];
    int64_t count = reader_count(bytes);
    int number = 0;
    for (int64_t i = count - 1; i >= 0; i--) {
        int64_t first = bytes * i / count;
        shares[i] = (struct share){.fd = input->fd,
                                   .to = to + first,
                                   .bytes = bytes * (i + 1) / count - first,
                                   .offset = offset + first};
        shares[i].has_thread = i > 0 && pthread_create(&shares[i].thread, NULL, read_share, &shares[i]) == 0;
        if (!shares[i].has_thread)
            read_share(&shares[i]);
    }
    for (int64_t i = 0; i < count; i++) {
        if (shares[i].has_thread)
            pthread_join(shares[i].thread, NULL);
        number = number ? number : shares[i].error_number;
    }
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
