/* The header of NumPy's .npy files. */
#pragma once

#include "base/error.h"

#define NPY_MAGIC "\x93NUMPY"
#define NPY_MAGIC_BYTES 6
#define NPY_MOST_RANK 8
#define NPY_MOST_HEADER_BYTES MIB
#define NPY_WRITTEN_HEADER_BYTES 256 /* always, so that it can be written again once the length is known */

struct npy {
    char kind; /* 'f', 'c', 'i', 'u' or 'b' */
    int element_bytes;
    bool big_endian, fortran_order;
    int rank;
    int64_t shape[NPY_MOST_RANK];
    int64_t header_bytes, data_bytes;
};

/* Looks without reading, and so says no of a pipe. */
bool npy_is_at_start(int fd);

/* Reads from the file's start, and leaves `fd` at the data. */
int npy_read_header(int fd, struct npy *npy, struct error *error);

/* The Python dictionary within it. */
int npy_parse_dictionary(const char *text, struct npy *npy, struct error *error);

void npy_format_header(const struct npy *npy, char header[NPY_WRITTEN_HEADER_BYTES]);

/* The elements from one index of `axis` to the next. */
int64_t npy_stride(const struct npy *npy, int axis);
