#include "base/io.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int io_write_all(int fd, const void *data, size_t bytes)
{
    for (size_t done = 0; done < bytes;) {
        ssize_t moved = TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, bytes - done));
        if (moved < 0)
            return -1;
        done += (size_t)moved;
    }
    return 0;
}

/* A negative offset reads from the current position. */
ssize_t io_read_all_at(int fd, void *data, size_t bytes, int64_t offset)
{
    size_t done = 0;
    while (done < bytes) {
        char *to = (char *)data + done;
        ssize_t moved = TEMP_FAILURE_RETRY(offset < 0 ? read(fd, to, bytes - done)
                                                      : pread(fd, to, bytes - done, offset + (int64_t)done));
        if (moved < 0)
            return -1;
        if (moved == 0)
            break;
        done += (size_t)moved;
    }
    return (ssize_t)done;
}

ssize_t io_read_all(int fd, void *data, size_t bytes)
{
    return io_read_all_at(fd, data, bytes, -1);
}

int io_path_beside_program(const char *relative, char *path)
{
    char program[PATH_MAX];
    if (!realpath("/proc/self/exe", program))
        return -1;
    if (snprintf(path, PATH_MAX, "%s/%s", dirname(program), relative) < PATH_MAX)
        return 0;
    errno = ENAMETOOLONG;
    return -1;
}
