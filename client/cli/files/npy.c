#include "client/cli/files/npy.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/io.h"

#define SPACE " \t\r\n"

/* What follows 'key': in the dictionary, or "". */
static const char *value_of(const char *text, const char *key)
{
    const char *at = strstr(text, key);
    if (!at || !at[strlen(key)])
        return "";
    at += strlen(key) + 1;
    at += strspn(at, SPACE);
    return *at == ':' ? at + 1 + strspn(at + 1, SPACE) : "";
}

static int parse_type(const char *at, struct npy *npy, struct error *error)
{
    char *end;
    if (*at == '[')
        return error_set(error, -EINVAL,
                         "it holds records with named fields, not plain numbers; save one field");
    if (strlen(at) < 5 || !strchr("'\"", at[0]) || !strchr("<>|=", at[1]))
        return error_set(error, -EINVAL, "its .npy header names no data type");
    long bytes = strtol(at + 3, &end, 10);
    bool power_of_two = bytes > 0 && (bytes & (bytes - 1)) == 0;
    bool supported = at[2] == 'f'   ? bytes == 2 || bytes == 4 || bytes == 8
                     : at[2] == 'c' ? bytes == 8 || bytes == 16
                                    : strchr("iub", at[2]) && power_of_two && bytes <= 8;
    if (!supported || *end != at[0])
        return error_set(error, -EINVAL,
                         "its data type %.*s is not one that can be read; save it as float32 or complex64",
                         (int)min64((int64_t)strcspn(at, ","), 20), at);
    npy->big_endian = at[1] == '>';
    npy->kind = at[2];
    npy->element_bytes = (int)bytes;
    return 0;
}

static bool parse_shape(const char *at, struct npy *npy)
{
    if (*at++ != '(')
        return false;
    npy->data_bytes = npy->element_bytes;
    for (at += strspn(at, SPACE); *at != ')'; at += strspn(at, "L," SPACE)) { /* Python 2 wrote 3L */
        char *end;
        long long length = strtoll(at, &end, 10);
        if (end == at || length < 0 || length > (int64_t)1 << 62 || npy->rank == NPY_MOST_RANK)
            return false;
        npy->shape[npy->rank++] = length;
        npy->data_bytes = multiply_saturating(npy->data_bytes, length);
        at = end;
    }
    return npy->data_bytes < (int64_t)1 << 62;
}

int npy_parse_dictionary(const char *text, struct npy *npy, struct error *error)
{
    const char *order = value_of(text, "fortran_order");
    *npy = (struct npy){.fortran_order = *order == 'T'};
    if (parse_type(value_of(text, "descr"), npy, error) < 0)
        return -EINVAL;
    if ((*order != 'T' && *order != 'F') || !parse_shape(value_of(text, "shape"), npy))
        return error_set(error, -EINVAL, "its .npy header gives no usable shape");
    return 0;
}

bool npy_is_at_start(int fd)
{
    char magic[NPY_MAGIC_BYTES];
    return io_read_all_at(fd, magic, sizeof magic, 0) == sizeof magic &&
           memcmp(magic, NPY_MAGIC, sizeof magic) == 0;
}

int npy_read_header(int fd, struct npy *npy, struct error *error)
{
    unsigned char start[NPY_MAGIC_BYTES + 2] = {0};
    uint32_t bytes = 0;
    if (io_read_all(fd, start, sizeof start) < 0)
        return error_from_errno(error, "cannot read it");
    if (memcmp(start, NPY_MAGIC, NPY_MAGIC_BYTES) != 0)
        return error_set(error, -EINVAL, "it is not an .npy file%s",
                         memcmp(start, "PK", 2) == 0 ? ", but an .npz archive" : "");
    int version = start[NPY_MAGIC_BYTES];
    ssize_t count_bytes = version == 1 ? 2 : 4;
    if (version < 1 || version > 3)
        return error_set(error, -EINVAL, "version %d of the .npy format is not known", version);

    bool whole =
        io_read_all(fd, &bytes, (size_t)count_bytes) == count_bytes && bytes <= NPY_MOST_HEADER_BYTES;
    char *text = whole ? calloc(1, bytes + 1) : NULL;
    int status = text && io_read_all(fd, text, bytes) == bytes
                     ? npy_parse_dictionary(text, npy, error)
                     : error_set(error, -EINVAL, "its .npy header is cut short, or past the limit of 1 MiB");
    npy->header_bytes = (int64_t)sizeof start + count_bytes + bytes;
    free(text);
    return status;
}

void npy_format_header(const struct npy *npy, char header[NPY_WRITTEN_HEADER_BYTES])
{
    const char start[] = NPY_MAGIC "\1\0\xf6\0"; /* version 1.0, and 246 more bytes */
    char *at = mempcpy(memset(header, ' ', NPY_WRITTEN_HEADER_BYTES), start, sizeof start - 1);
    at += sprintf(at, "{'descr': '%c%c%d', 'fortran_order': False, 'shape': (",
                  npy->element_bytes == 1 ? '|'
                  : npy->big_endian       ? '>'
                                          : '<',
                  npy->kind, npy->element_bytes);
    for (int i = 0; i < npy->rank; i++)
        at += sprintf(at, "%" PRId64 ", ", npy->shape[i]);
    at[0] = ')';
    at[1] = '}';
    header[NPY_WRITTEN_HEADER_BYTES - 1] = '\n';
}

int64_t npy_stride(const struct npy *npy, int axis)
{
    int64_t stride = 1;
    for (int i = 0; i < npy->rank; i++)
        if (npy->fortran_order ? i < axis : i > axis)
            stride = multiply_saturating(stride, npy->shape[i]);
    return stride;
}
