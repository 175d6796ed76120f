#include "client/cli/files/arrays.h"

#include <complex.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/io.h"
#include "client/cli/common/say.h"
#include "client/cli/files/npy.h"
#include "client/cli/files/numbers.h"
#include "client/cli/files/text.h"

#define MOST_TEXT_BYTES (512 * MIB)

/* Coefficients are taken at face value: unlike samples, integers are not scaled. */
static double decode_part(const unsigned char *at, const struct npy *npy, int bytes)
{
    union {
        uint64_t bits;
        float narrow;
        double wide;
    } part = {0};
    for (int i = 0; i < bytes; i++)
        part.bits |= (uint64_t)at[npy->big_endian ? bytes - 1 - i : i] << 8 * i;
    if (npy->kind == 'f' || npy->kind == 'c')
        return bytes == 4 ? part.narrow : part.wide;
    int spare = 64 - 8 * bytes;
    return npy->kind == 'i' ? (double)((int64_t)(part.bits << spare) >> spare) : (double)part.bits;
}

static void decode_all(const unsigned char *data, const struct npy *npy, int64_t count, double *values)
{
    int parts = npy->kind == 'c' ? 2 : 1, bytes = npy->element_bytes / parts;
    for (int64_t i = 0; i < count; i++) {
        int64_t element = 0, rest = i;
        for (int axis = npy->rank - 1; axis >= 0; rest /= npy->shape[axis--])
            element += rest % npy->shape[axis] * npy_stride(npy, axis);
        for (int part = 0; part < parts; part++)
            *values++ = decode_part(data + (element * parts + part) * bytes, npy, bytes);
    }
}

static int load_npy(int fd, struct gpudsp_array *array, struct error *error)
{
    struct npy npy;
    if (npy_read_header(fd, &npy, error) < 0)
        return error->code;
    int64_t count = npy.data_bytes / npy.element_bytes;
    if (count > MOST_NUMBERS || npy.rank > (int)ARRAY_LENGTH(array->shape))
        return error_set(error, -E2BIG, "it is past the limit of %" PRId64 " values, or of 4 axes",
                         MOST_NUMBERS);
    if (npy.kind == 'f' && npy.element_bytes == 2)
        return error_set(error, -EINVAL, "float16 is for samples, not coefficients; save it as float32");
    array->is_complex = npy.kind == 'c';
    array->rank = npy.rank;
    memcpy(array->shape, npy.shape, sizeof array->shape);

    unsigned char *data = malloc((size_t)npy.data_bytes + 1);
    double *values = malloc((size_t)count * sizeof(double complex) + 1);
    int status = data && values ? 0 : error_out_of_memory(error);
    if (status == 0 && io_read_all(fd, data, (size_t)npy.data_bytes) != npy.data_bytes)
        status = error_set(error, -EINVAL, "it is shorter than its header says");
    if (status == 0)
        decode_all(data, &npy, count, values);
    array->values = values;
    free(data);
    return status;
}

static int take_numbers(char *text, size_t bytes, struct gpudsp_array *array, struct error *error)
{
    struct numbers numbers;
    int status = numbers_parse(text, bytes, &numbers, error);
    double *parts = (double *)numbers.values;
    int64_t count = status < 0 ? 0 : numbers.rows * numbers.columns;
    for (int64_t i = 0; i < count; i++)
        array->is_complex |= parts[2 * i + 1] != 0;
    for (int64_t i = 0; i < count && !array->is_complex; i++)
        parts[i] = parts[2 * i];
    if (numbers.may_have_numbered_title)
        say_warning("the first line of %s counts as values; if it only numbers the columns, remove it",
                    array->name);
    array->values = parts;
    array->rank = numbers.rows > 1 && numbers.columns > 1 ? 2 : 1;
    array->shape[0] = array->rank == 2 ? numbers.rows : count;
    array->shape[1] = numbers.columns;
    return status;
}

static int load_text(int fd, struct gpudsp_array *array, struct error *error)
{
    char *text;
    size_t bytes = 0;
    int status = text_read(fd, MOST_TEXT_BYTES, &text, &bytes, error);
    status = status < 0 ? status : take_numbers(text, bytes, array, error);
    free(text);
    return status;
}

static int load(struct gpudsp_array *array, struct error *error)
{
    int fd = open(array->name, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_from_errno(error, "cannot open it");
    int status = (npy_is_at_start(fd) ? load_npy : load_text)(fd, array, error);
    close(fd);
    return status;
}

int arrays_load(struct arrays *arrays, const char *chain, struct error *error)
{
    int count = gpudsp_chain_arrays(chain, &arrays->names);
    if (count < 0)
        return error_set(error, count, "%s", gpudsp_error());
    assert(count <= MOST_ARRAYS);
    for (const char *path = arrays->names; (int)arrays->count < count; path += strlen(path) + 1) {
        struct gpudsp_array *array = &arrays->list[arrays->count++];
        *array = (struct gpudsp_array){.size = sizeof *array, .name = path};
        if (load(array, error) < 0) {
            error_prefix(error, "%s: ", path);
            return error->code;
        }
    }
    return 0;
}

void arrays_release(struct arrays *arrays)
{
    for (size_t i = 0; i < arrays->count; i++)
        free((void *)arrays->list[i].values);
    free(arrays->names);
}
