#include "base/memfd.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "base/io.h"
#include "base/quantity.h"

#define FIXED_SIZE (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)

static int fail(int fd, struct error *error)
{
    int status = error_from_errno(error, "cannot make shared memory");
    if (fd >= 0)
        close(fd);
    return status;
}

int memfd_for_samples(int64_t bytes, struct error *error)
{
    int fd = memfd_create("gpudsp-samples", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || ftruncate(fd, bytes) < 0 || fcntl(fd, F_ADD_SEALS, FIXED_SIZE) < 0)
        return fail(fd, error);
    return fd;
}

int memfd_from_bytes(const void *data, size_t bytes, struct error *error)
{
    int fd = memfd_create("gpudsp-constant", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || io_write_all(fd, data, bytes) < 0 || fcntl(fd, F_ADD_SEALS, FIXED_SIZE | F_SEAL_WRITE) < 0)
        return fail(fd, error);
    return fd;
}

int64_t memfd_check(int fd, int seals, struct error *error)
{
    struct stat file;
    struct statfs system;
    int found = fcntl(fd, F_GET_SEALS);
    /* Huge pages are refused: a hole punched in them can raise SIGBUS in whoever maps the file. */
    if (found < 0 || fstatfs(fd, &system) < 0 || system.f_type != TMPFS_MAGIC || fstat(fd, &file) < 0)
        return error_set(error, -EINVAL, "the descriptor is not a memfd");
    if ((found & seals) != seals)
        return error_set(error, -EINVAL, "the memfd is not sealed against %s",
                         seals & F_SEAL_WRITE ? "shrinking and writing" : "shrinking");
    return file.st_size > 0 ? file.st_size : error_set(error, -EINVAL, "the memfd is empty");
}

int mapping_open(struct mapping *mapping, int fd, int64_t most_bytes, struct error *error)
{
    int64_t bytes = memfd_check(fd, F_SEAL_SHRINK | F_SEAL_WRITE, error);
    if (bytes < 0)
        return (int)bytes;
    if (bytes > most_bytes)
        return error_set(error, -E2BIG, "%s is past the limit of %s for one request",
                         quantity_bytes_text(bytes).text, quantity_bytes_text(most_bytes).text);
    void *data = mmap(NULL, (size_t)bytes, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data == MAP_FAILED)
        return error_from_errno(error, "cannot map %s", quantity_bytes_text(bytes).text);
    *mapping = (struct mapping){data, (size_t)bytes};
    return 0;
}

void mapping_close(struct mapping *mapping)
{
    if (mapping->data)
        munmap((void *)mapping->data, mapping->bytes);
    *mapping = (struct mapping){0};
}
