#include "client/cli/out/writers.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/io.h"
#include "syntax/chain.h"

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

char *writer_chain(const struct output *output)
{
    const char *chain = output->chain, *name = output->port->name;
    if (!output->slice)
        return name_as_utf8(chain);
    char *whole;
    int length = (int)strlen(chain);
    while (length > 0 && strchr(SPACE ";", chain[length - 1]))
        length--;
    /* A comment runs to the end of its line. */
    if (asprintf(&whole, "%.*s%s%s%s | select axis=%s index=%" PRId64, length, chain,
                 strchr(chain, '#') ? "\n" : "", *name ? "; " : "", name, output->slice->all->axis_word,
                 output->slice->index) < 0)
        return NULL;
    char *text = name_as_utf8(whole);
    free(whole);
    return text;
}

double *writer_coordinates(const struct output *output, int axis)
{
    const struct gpudsp_axis *described = writer_axis(output, axis);
    double *values = malloc((size_t)described->length * sizeof *values);
    if (values && output->slice)
        gpudsp_port_coordinates(output->slice->all->whole, slices_whole_axis(output->slice->all, axis),
                                values);
    else if (values)
        gpudsp_port_coordinates(output->port, axis, values);
    for (int64_t i = 0; values && i < described->length; i++)
        values[i] += described->origin;
    return values;
}
