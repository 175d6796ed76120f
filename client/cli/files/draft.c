#include "client/cli/files/draft.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/io.h"
#include "client/cli/common/interrupt.h"
#include "client/cli/files/names.h"

#define PARTIAL_SUFFIX ".partial"
#define LONGEST_STEM 200 /* which leaves room in a file's name for what is added */

void draft_aim(struct draft *draft, const char *path)
{
    if (!realpath(path, draft->path))
        snprintf(draft->path, sizeof draft->path, "%s", path);
}

/* Beside the real file, so that renaming is atomic. */
static int open_partial(struct draft *draft, const char *path, const char *mark, const struct stat *old,
                        struct error *error)
{
    if (old && access(path, W_OK) < 0)
        return error_from_errno(error, "cannot write it");
    draft_aim(draft, path);
    const char *base = name_base(draft->path);
    int folder_length = (int)(base - draft->path), stem_length = name_stem_length(base);
    if (mark) {
        snprintf(draft->partial_path, sizeof draft->partial_path, "%.*s%.*s" PARTIAL_SUFFIX "-%s%.20s",
                 folder_length, draft->path, (int)min64(stem_length, LONGEST_STEM), base, mark,
                 base + stem_length);
        draft->fd = open(draft->partial_path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    } else {
        snprintf(draft->partial_path, sizeof draft->partial_path, "%.*s.%.*s.XXXXXX" PARTIAL_SUFFIX,
                 folder_length, draft->path, LONGEST_STEM, base);
        draft->fd = mkostemps(draft->partial_path, strlen(PARTIAL_SUFFIX), O_CLOEXEC);
    }
    if (draft->fd < 0) {
        *draft->partial_path = '\0';
        return error_from_errno(error, "cannot create it");
    }
    mode_t mask = umask(0);
    umask(mask);
    fchmod(draft->fd, old ? old->st_mode & 0777 : 0666 & ~mask);
    return 0;
}

int draft_open(struct draft *draft, const char *path, const char *mark, struct error *error)
{
    struct stat old, standard = {0};
    *draft = DRAFT_NONE;
    fstat(STDOUT_FILENO, &standard);
    bool exists = stat(path, &old) == 0;
    bool is_stdout = strcmp(path, "-") == 0 || (exists && io_is_same_file(&old, &standard));
    if (!is_stdout && (!exists || S_ISREG(old.st_mode)))
        return open_partial(draft, path, mark, exists ? &old : NULL, error);
    draft->fd = is_stdout ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_WRONLY | O_CLOEXEC);
    if (draft->fd < 0)
        return error_from_errno(error, "cannot open it");
    interrupt_watch_pipe(draft->fd, mark != NULL);
    return 0;
}

static int close_file(struct draft *draft)
{
    int fd = draft->fd;
    draft->fd = -1;
    interrupt_forget_pipe(fd);
    return close(fd);
}

int draft_publish(struct draft *draft)
{
    if (close_file(draft) < 0 || (*draft->partial_path && rename(draft->partial_path, draft->path) < 0))
        return -1;
    *draft->partial_path = '\0';
    return 0;
}

void draft_close(struct draft *draft)
{
    if (draft->fd >= 0)
        close_file(draft);
    if (*draft->partial_path && !draft->is_kept)
        unlink(draft->partial_path);
    *draft = DRAFT_NONE;
}
