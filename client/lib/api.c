/* What every public function leans on: the last error, and structs that carry their size. */
#include <string.h>

#include "client/lib/client.h"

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

/* No struct has grown yet, so every caller's is at least as large as ours. */
static int check_size(const void *theirs, size_t our_size, const char *name)
{
    size_t size = theirs ? *(const size_t *)theirs : 0;
    if (size < our_size || size > MOST_STRUCT_BYTES)
        return fail(-EINVAL, "struct %s is missing, or its `size` is not set to its sizeof", name);
    return 0;
}

int sized_read(void *ours, size_t our_size, const void *theirs, const char *name)
{
    if (check_size(theirs, our_size, name) < 0)
        return -EINVAL;
    for (size_t at = our_size; at < *(const size_t *)theirs; at++)
        if (((const char *)theirs)[at])
            return fail(-E2BIG, "struct %s uses fields that libgpudsp %s does not have", name,
                        GPUDSP_VERSION);
    memcpy(ours, theirs, our_size);
    return 0;
}

int sized_write(void *theirs, const void *ours, size_t our_size, const char *name)
{
    if (check_size(theirs, our_size, name) < 0)
        return -EINVAL;
    size_t skip = sizeof(size_t);
    memset((char *)theirs + skip, 0, *(size_t *)theirs - skip);
    memcpy((char *)theirs + skip, (const char *)ours + skip, our_size - skip);
    return 0;
}
