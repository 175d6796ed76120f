/* Sealed memory files: the only way that bulk data passes between processes. */
#pragma once

#include "base/error.h"

/* Writable memory of a fixed size, for samples. Returns the fd or -errno. */
int memfd_for_samples(int64_t bytes, struct error *error);

/* An unchangeable copy of `data`. Returns the fd or -errno. */
int memfd_from_bytes(const void *data, size_t bytes, struct error *error);

/* Checks that a peer's fd is ordinary shared memory that carries `seals`. Returns its size or -errno. */
int64_t memfd_check(int fd, int seals, struct error *error);

/* A read-only view of a file made by memfd_from_bytes. */
struct mapping {
    const void *data;
    size_t bytes;
};

int mapping_open(struct mapping *mapping, int fd, int64_t most_bytes, struct error *error);
void mapping_close(struct mapping *mapping);
