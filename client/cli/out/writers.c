#include "client/cli/out/writers.h"

#include <string.h>

#include "base/io.h"

int writer_put(int fd, const void *data, size_t bytes, struct error *error)
{
    if (io_write_all(fd, data, bytes) == 0)
        return 0;
    int number = errno;
    return error_set(error, -number, "%s", strerror(number));
}

void *writer_allocate(struct output *output, size_t bytes, struct error *error)
{
    if (!(output->state = calloc(1, bytes)))
        error_out_of_memory(error);
    return output->state;
}

int writer_needs_floats(const struct output *output, struct error *error)
{
    if (strcmp(output->port->format + 1, "f32_le") == 0)
        return 0;
    return error_set(error, -EINVAL, "such a file is made from float32, not %s; leave out --out-format",
                     output->port->format);
}

double *writer_coordinates(const struct output *output, int axis)
{
    const struct gpudsp_axis *described = gpudsp_port_axis(output->port, axis);
    double *values = malloc((size_t)described->length * sizeof *values);
    if (values)
        gpudsp_port_coordinates(output->port, axis, values);
    for (int64_t i = 0; values && i < described->length; i++)
        values[i] += described->origin;
    return values;
}
