/* A file that appears under its name only when it is whole, so that a failure leaves an older one intact. */
#pragma once

#include <limits.h>

#include "base/error.h"

#define DRAFT_NONE ((struct draft){.fd = -1})

struct draft {
    int fd;
    char path[PATH_MAX];
    char partial_path[PATH_MAX + 64]; /* "" for a pipe or a device, which is written in place */
    bool is_kept; /* it is never removed: other processes write it too, or it has what cannot be had again */
};

/* `path` may be "-". Until it is whole, a file is hidden; but that of a live run, which has a `mark`, is
 * NAME.partial-MARK.EXT, for programs to open if the run is killed. Close it in any case. */
int draft_open(struct draft *draft, const char *path, const char *mark, struct error *error);

/* Gives it its name. Returns -1 with errno set if that fails. */
int draft_publish(struct draft *draft);

/* Removes it if it is unfinished. */
void draft_close(struct draft *draft);

/* Sets the name that it will have: through a link to an older file, so that the link stays one. */
void draft_aim(struct draft *draft, const char *path);
