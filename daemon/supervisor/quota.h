/* Who holds what, against the configured limits. A user is a uid, from the socket's credentials. */
#pragma once

#include "base/id_map.h"
#include "daemon/config/config.h"

enum compile_kind {
    COMPILE_FIRST_TRY,
    COMPILE_SLOW,
    COMPILE_KINDS,
};

struct user {
    uint64_t id;
    int64_t used[RESOURCES];
    struct sched_user sched;
    int compiling[COMPILE_KINDS];
};

/* Users stay for the daemon's life: each is a few words, and there is one for each uid that has called. */
struct quota {
    struct limits limits;
    int64_t most_descriptors; /* for clients, buffers and plans, which take one each */
    int64_t used[RESOURCES];
    int64_t refusals[RESOURCES];
    struct id_map users;
};

void quota_release(struct quota *quota);

/* NULL if out of memory. */
struct user *quota_user(struct quota *quota, uid_t uid);

/* Fails with -EDQUOT and the name of the limit. */
int quota_take(struct quota *quota, struct user *user, enum resource resource, int64_t amount,
               struct error *error);
void quota_give(struct quota *quota, struct user *user, enum resource resource, int64_t amount);

/* Takes one of `counted` and `bytes` of `sized`, or neither. */
int quota_take_sized(struct quota *quota, struct user *user, enum resource counted, enum resource sized,
                     int64_t bytes, struct error *error);
