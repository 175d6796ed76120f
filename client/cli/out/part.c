#include "client/cli/out/part.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define ATTEMPTS 10
#define RETRY_US 50000
#define ALL_DONE (-1) /* in place of an index: the marker of the part that finishes the file */

struct marker {
    char path[PATH_MAX + 64];
};

static struct marker marker_of(const struct part *part, int64_t index)
{
    struct marker marker;
    if (index == ALL_DONE)
        snprintf(marker.path, sizeof marker.path, "%s/finishing", part->folder);
    else
        snprintf(marker.path, sizeof marker.path, "%s/%" PRId64 ".done", part->folder, index);
    return marker;
}

static int create_marker(const struct part *part, int64_t index)
{
    int fd = open(marker_of(part, index).path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return fd < 0 ? -1 : close(fd);
}

static int64_t count_markers(const struct part *part)
{
    int64_t count = 0;
    for (int64_t i = 0; i < part->count; i++)
        count += access(marker_of(part, i).path, F_OK) == 0;
    return count;
}

/* Without a lock on its range, an NFS client may widen a write to whole pages, over a neighbour's bytes. File
 * systems that offer no locks don't do that. */
static int lock_range(int fd, int64_t offset, int64_t bytes, struct error *error)
{
    struct flock range = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = offset, .l_len = bytes};
    if (bytes > 0 && fcntl(fd, F_SETLK, &range) < 0 && (errno == EAGAIN || errno == EACCES))
        return error_set(error, -EBUSY, "another process is writing this same part");
    return 0;
}

/* Markers vouch for the file that was there when they were left, so they must not get a new one. It tries
 * again because the last part of an earlier attempt may be removing the folder just now. */
static int open_shared(const struct part *part, struct draft *draft, struct error *error)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        if (mkdir(part->folder, 0777) < 0 && errno != EEXIST)
            return error_from_errno(error, "cannot create %s", part->folder);
        draft->fd =
            open(draft->partial_path, O_WRONLY | O_CLOEXEC | (count_markers(part) ? 0 : O_CREAT), 0666);
        if (draft->fd >= 0 || errno != ENOENT)
            return draft->fd >= 0 ? 0 : error_from_errno(error, "cannot open %s", draft->partial_path);
        usleep(RETRY_US);
    }
    return error_set(error, -EEXIST, "%s has markers of an earlier run, but not its file; remove it",
                     part->folder);
}

int part_join(struct part *part, const char *path, int header_bytes, struct draft *draft, struct error *error)
{
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (strcmp(path, "-") == 0 || (exists && !S_ISREG(old.st_mode)))
        return error_set(error, -EINVAL, "parts need a file that they can all write");
    if (exists && access(path, W_OK) < 0)
        return error_from_errno(error, "cannot write it");
    draft->is_kept = true;
    draft_aim(draft, path);
    snprintf(part->folder, sizeof part->folder, "%s.%08" PRIx32 ".parts", draft->path, part->digest);
    snprintf(draft->partial_path, sizeof draft->partial_path, "%s/partial", part->folder);
    if (open_shared(part, draft, error) < 0)
        return error->code;
    if (exists)
        fchmod(draft->fd, (old.st_mode & 0777) | S_IWUSR);
    int64_t offset = header_bytes + part->first_byte;
    if (lseek(draft->fd, offset, SEEK_SET) < 0)
        return error_from_errno(error, "cannot open %s", draft->partial_path);
    if (lock_range(draft->fd, offset, part->bytes, error) < 0)
        return error->code;
    unlink(marker_of(part, part->index).path);
    unlink(marker_of(part, ALL_DONE).path);
    return 0;
}

int part_mark_done(struct part *part, struct draft *draft, struct error *error)
{
    /* The folder is gone if this part was run again needlessly, and another has finished the file meanwhile.
     */
    if (fsync(draft->fd) < 0 || (create_marker(part, part->index) < 0 && errno != ENOENT))
        return error_from_errno(error, "part %" PRId64, part->index);
    part->done = count_markers(part);
    /* Two may see every marker at once, and the slower may come only as the faster tidies up. */
    bool is_claimed = part->done == part->count && create_marker(part, ALL_DONE) == 0;
    if (!is_claimed && part->done == part->count && errno != EEXIST && errno != ENOENT)
        return error_from_errno(error, "part %" PRId64, part->index);
    bool is_published = access(draft->partial_path, F_OK) < 0;
    struct stat ours, named;
    if (is_published &&
        (fstat(draft->fd, &ours) < 0 || stat(draft->path, &named) < 0 || ours.st_ino != named.st_ino))
        return error_set(error, -ENOENT, "%s was removed while this part ran", part->folder);
    part->is_last = is_claimed && !is_published;
    part->done = is_published ? part->count : part->done;
    if (is_claimed && is_published)
        part_tidy(part);
    return 0;
}

void part_tidy(const struct part *part)
{
    for (int64_t i = part->count - 1; i >= ALL_DONE; i--)
        unlink(marker_of(part, i).path);
    rmdir(part->folder);
}
