/* Reads and writes that see a request through. On failure they return -1 with errno set. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

int io_write_all(int fd, const void *data, size_t bytes);

/* Return fewer bytes than asked for only at the end of the file. */
ssize_t io_read_all(int fd, void *data, size_t bytes);
ssize_t io_read_all_at(int fd, void *data, size_t bytes, int64_t offset);

/* Writes to `path` (PATH_MAX bytes) the place of `relative`, taken from the running program's folder. */
int io_path_beside_program(const char *relative, char *path);

static inline bool io_is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}
