/* Reads and writes of regular files, which several threads share. Each returns 0, or an errno. */
#pragma once

#include <stdint.h>

/* ENODATA if the file ends too soon. */
int parallel_read(int fd, void *data, int64_t bytes, int64_t offset);

/* What has been learnt of the quickest way to write one file. It starts as zeros. */
struct write_trials {
    int count;
    double best_bytes_per_ns[2]; /* plainly, and mapped */
};

/* Writes at the position of a file that is also open for reading, and moves that on. The file grows before it
 * is filled, so use this only for one that is thrown away unless the process finishes it. */
int parallel_write(int fd, const void *data, int64_t bytes, struct write_trials *trials);
