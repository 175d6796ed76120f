#include "client/cli/files/parallel.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/crew.h"
#include "base/io.h"
#include "base/pages.h"
#include "base/util.h"

#define LEAST_MAPPED_BYTES (4 * MIB)
#define TRIALS 6

/* One for the process, which ends with it. */
static struct crew *the_crew(void)
{
    static struct crew *crew;
    if (!crew)
        crew = crew_create();
    return crew;
}

/* ---- Reading ---- */

struct reading {
    int fd;
    int64_t offset;
    char *to;
};

static int read_piece(void *context, int64_t first, int64_t bytes)
{
    const struct reading *reading = context;
    ssize_t got = io_read_all_at(reading->fd, reading->to + first, (size_t)bytes, reading->offset + first);
    return got == bytes ? 0 : got < 0 ? errno : ENODATA;
}

int parallel_read(int fd, void *data, int64_t bytes, int64_t offset)
{
    return crew_run(the_crew(), bytes, read_piece, &(struct reading){fd, offset, data});
}

/* ---- Writing. The kernel lets one thread at a time write() to a file, so several need a mapping. ---- */

struct writing {
    char *to;
    const char *from;
};

/* A page that cannot be had is then an error, where a plain store would raise SIGBUS. */
static int write_piece(void *context, int64_t first, int64_t bytes)
{
    const struct writing *writing = context;
    if (pages_populate(writing->to + first, bytes) < 0)
        return errno;
    memcpy(writing->to + first, writing->from + first, (size_t)bytes);
    return 0;
}

/* On these, space that has been allocated cannot run out later. */
static bool keeps_its_space(int fd)
{
    struct statfs system;
    return fstatfs(fd, &system) == 0 && (system.f_type == TMPFS_MAGIC || system.f_type == EXT4_SUPER_MAGIC ||
                                         system.f_type == XFS_SUPER_MAGIC);
}

/* If it fails, the file's position is as it was. */
static bool write_mapped(int fd, const void *data, int64_t bytes)
{
    int64_t offset = lseek(fd, 0, SEEK_CUR), lead = offset % sysconf(_SC_PAGESIZE);
    size_t mapped_bytes = (size_t)(lead + bytes);
    if (offset < 0 || !keeps_its_space(fd) || fallocate(fd, 0, offset, bytes) < 0)
        return false;
    char *mapped = mmap(NULL, mapped_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, offset - lead);
    if (mapped == MAP_FAILED)
        return false;
    madvise(mapped, mapped_bytes, MADV_HUGEPAGE);
    int number = crew_run(the_crew(), bytes, write_piece, &(struct writing){mapped + lead, data});
    munmap(mapped, mapped_bytes);
    return number == 0 && lseek(fd, bytes, SEEK_CUR) >= 0;
}

/* A mapping is faster or slower than write(), depending on the kernel and the file system. So the first large
 * writes go each way in turn, and the rest go the way that won. If a mapping fails, write() says why. */
int parallel_write(int fd, const void *data, int64_t bytes, struct write_trials *trials)
{
    if (bytes < LEAST_MAPPED_BYTES || !crew_has_helpers(the_crew()))
        return io_write_all(fd, data, (size_t)bytes) < 0 ? errno : 0;
    double *best = trials->best_bytes_per_ns;
    bool is_trial = trials->count < TRIALS;
    bool is_mapped = is_trial ? trials->count % 2 == 0 : best[true] > best[false];
    int64_t started_ns = clock_now_ns();
    is_mapped = is_mapped && write_mapped(fd, data, bytes);
    if (!is_mapped && io_write_all(fd, data, (size_t)bytes) < 0)
        return errno;
    if (is_trial) {
        trials->count++;
        best[is_mapped] = fmax(best[is_mapped], (double)bytes / (double)(clock_now_ns() - started_ns));
    }
    return 0;
}
