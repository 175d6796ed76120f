/* An .npy file of the shape [record,] time, *item. */
#include <unistd.h>

#include "client/cli/files/npy.h"
#include "client/cli/out/writers.h"

static int write_header(const struct output *output, int64_t length, struct error *error)
{
    const char *format = output->port->format;
    /* NumPy has no complex integers or float16, so those get a last axis of 2. */
    bool as_pairs = writer_is_complex(output) && (format[1] != 'f' || name_format(format).width == 2);
    struct npy npy = {.kind = writer_is_complex(output) && !as_pairs ? 'c' : format[1],
                      .element_bytes = name_sample_bytes(format) / (as_pairs ? 2 : 1),
                      .big_endian = name_ends_with(format, "_be")};
    if (output->input->has_record_axis)
        npy.shape[npy.rank++] = output->input->records;
    npy.shape[npy.rank++] = length;
    for (int i = 0; i < output->port->rank; i++)
        npy.shape[npy.rank++] = writer_axis(output, i)->length;
    if (as_pairs)
        npy.shape[npy.rank++] = 2;
    char header[NPY_WRITTEN_HEADER_BYTES];
    npy_format_header(&npy, header);
    return writer_put(output->file.fd, header, sizeof header, error);
}

/* A file's header stays blank until the end, so that one left by a crash does not pass for whole. */
static int npy_begin(struct output *output, struct error *error)
{
    if (output->part)
        return 0;
    if (*output->file.partial_path)
        return writer_put(output->file.fd, (char[NPY_WRITTEN_HEADER_BYTES]){0}, NPY_WRITTEN_HEADER_BYTES,
                          error);
    if (output->length < 0)
        return error_set(error, -EINVAL,
                         "an .npy header needs the length, which a pipe to a pipe cannot tell");
    return write_header(output, output->length, error);
}

static int rewrite_header(const struct output *output, int64_t length, struct error *error)
{
    lseek(output->file.fd, 0, SEEK_SET);
    int status = write_header(output, length, error);
    lseek(output->file.fd, 0, SEEK_END);
    return status;
}

static int npy_checkpoint(struct output *output, struct error *error)
{
    return rewrite_header(output, output->items, error);
}

static int npy_finish(struct output *output, struct error *error)
{
    return *output->file.partial_path ? rewrite_header(output, output->length, error) : 0;
}

const struct writer npy_writer = {.begin = npy_begin,
                                  .finish = npy_finish,
                                  .checkpoint = npy_checkpoint,
                                  .header_bytes = NPY_WRITTEN_HEADER_BYTES,
                                  .takes_records = true};
