/* Compiled plans. Equal requests share one, and a few that nobody holds stay for the next to ask. Workers
 * hold exactly what is here, so this bounds the devices' memory too. */
#pragma once

#include "daemon/supervisor/daemon.h"

/* A request in a form that can be compared. One that is too large to keep has no bytes, and matches nothing.
 */
struct plan_key {
    char *bytes;
    size_t count;
};

struct cached_plan {
    struct list link;
    struct plan_key key;
    struct plan *plan;
    struct shared shared;
    int references;
};

struct plan_key plan_key_make(const struct plan_request *request, const void *arrays, size_t array_bytes);

/* Both give a new reference. Adding takes over the key, the plan and the image's fd even if it fails. */
struct cached_plan *plan_cache_find(struct daemon *daemon, struct plan_key key);
struct cached_plan *plan_cache_add(struct daemon *daemon, struct plan_key key, struct plan *plan,
                                   int image_fd, int64_t image_bytes);

void plan_cache_release(struct daemon *daemon, struct cached_plan *cached);

/* Takes the configuration's compiled chains, and keeps those and no others warm on every worker. */
void plan_cache_warm(struct daemon *daemon);

/* Drops every plan that nobody holds. */
void plan_cache_clear(struct daemon *daemon);

/* What the plan counts as, against the limit on plan memory. */
int64_t cached_plan_bytes(const struct cached_plan *cached);
