#pragma once

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

/* Takes the page faults that writing these bytes would, and changes none of them. Returns -1 with errno set
 * if it cannot, as before Linux 5.14. */
static inline int pages_populate(char *data, int64_t bytes)
{
    size_t lead = (uintptr_t)data % (size_t)sysconf(_SC_PAGESIZE);
    return madvise(data - lead, lead + (size_t)bytes, MADV_POPULATE_WRITE);
}
