#include "client/lib/api.h"

#include <string.h>

#define MOST_STRUCT_BYTES 4096

_Thread_local struct error last_error;

const char *gpudsp_version(void)
{
    return GPUDSP_VERSION;
}

const char *gpudsp_error(void)
{
    return last_error.text;
}

#define SIZED(type, least)                                                                                   \
    {                                                                                                        \
#type, sizeof(struct type), least                                                                    \
    }

const struct sized_type sized_options = SIZED(gpudsp_options, 32);
const struct sized_type sized_array = SIZED(gpudsp_array, 64);
const struct sized_type sized_format = SIZED(gpudsp_format, 48);
const struct sized_type sized_gpu_memory = SIZED(gpudsp_gpu_memory, 48);
const struct sized_type sized_input = SIZED(gpudsp_input, 72);
const struct sized_type sized_output = SIZED(gpudsp_output, 24);
const struct sized_type sized_job = SIZED(gpudsp_job, 128);
const struct sized_type sized_job_port = SIZED(gpudsp_job_port, 56);
const struct sized_type sized_sizes = SIZED(gpudsp_sizes, 72);
const struct sized_type sized_port_sizes = SIZED(gpudsp_port_sizes, 48);
const struct sized_type sized_source_options = SIZED(gpudsp_source_options, 56);
const struct sized_type sized_result = SIZED(gpudsp_result, 560);

/* The size of the caller's struct, or 0 with an error. */
static size_t size_of(const struct sized_type *type, const void *theirs)
{
    size_t size = theirs ? *(const size_t *)theirs : 0;
    if (size >= type->least_bytes && size <= MOST_STRUCT_BYTES)
        return size;
    error_format(&last_error, -EINVAL, "struct %s is missing, or its `size` is not set to its sizeof",
                 type->name);
    return 0;
}

int sized_read(const struct sized_type *type, void *ours, const void *theirs)
{
    size_t size = size_of(type, theirs);
    if (size == 0)
        return -EINVAL;
    for (size_t at = type->bytes; at < size; at++)
        if (((const char *)theirs)[at])
            return fail(-E2BIG, "struct %s uses fields that libgpudsp %s does not have", type->name,
                        GPUDSP_VERSION);
    memset(ours, 0, type->bytes);
    memcpy(ours, theirs, size < type->bytes ? size : type->bytes);
    *(size_t *)ours = type->bytes;
    return 0;
}

int sized_read_entry(const struct sized_type *type, void *ours, const void *list, size_t index)
{
    size_t size = size_of(type, list);
    return size ? sized_read(type, ours, (const char *)list + index * size) : -EINVAL;
}

int sized_write_entry(const struct sized_type *type, void *list, size_t index, const void *ours)
{
    size_t size = size_of(type, list);
    if (size == 0)
        return -EINVAL;
    char *theirs = memset((char *)list + index * size, 0, size);
    memcpy(theirs, ours, size < type->bytes ? size : type->bytes);
    memcpy(theirs, &size, sizeof size);
    return 0;
}

int sized_write(const struct sized_type *type, void *theirs, const void *ours)
{
    return sized_write_entry(type, theirs, 0, ours);
}
