/* A file that appears under its name only when it is whole, so that a failure leaves an older one intact. */
#pragma once

#include <limits.h>

#include "base/error.h"

#define DRAFT_NONE ((struct draft){.fd = -1})

struct draft {
    int fd;
    char path[PATH_MAX];
    char partial_path[PATH_MAX + 64]; /* "" for a pipe or a device, which is written in place */
    bool is_shared;                   /* other processes write it too, so it is never removed */
};

/* `path` may be "-". Close it in any case. */
int draft_open(struct draft *draft, const char *path, struct error *error);

/* Gives it its name. Returns -1 with errno set if that fails. */
int draft_publish(struct draft *draft);

/* Removes it if it is unfinished. */
void draft_close(struct draft *draft);

/* Sets the name that it will have: through a link to an older file, so that the link stays one. */
void draft_aim(struct draft *draft, const char *path);
