#include "daemon/supervisor/quota.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/quantity.h"

void quota_release(struct quota *quota)
{
    for (uint64_t *id; (id = id_map_any(&quota->users));) {
        id_map_remove(&quota->users, *id);
        free(CONTAINER_OF(id, struct user, id));
    }
}

struct user *quota_user(struct quota *quota, uid_t uid)
{
    uint64_t *id = id_map_find(&quota->users, uid);
    if (id)
        return CONTAINER_OF(id, struct user, id);
    struct user *user = calloc(1, sizeof *user);
    if (!user)
        return NULL;
    user->id = uid;
    scheduler_init_user(&user->sched);
    if (id_map_add(&quota->users, &user->id) == 0)
        return user;
    free(user);
    return NULL;
}

static int refuse(enum resource resource, const char *scope, int64_t limit, int64_t used, struct error *error)
{
    error_format(error, -EDQUOT, "this would pass the daemon's limit limits.%s%s: ", scope,
                 config_resource_key(resource));
    if (resource == RESOURCE_SHARED_BYTES || resource == RESOURCE_PLAN_BYTES)
        error_append(error, "%s, with %s in use", quantity_bytes_text(limit).text,
                     quantity_bytes_text(used).text);
    else
        error_append(error, "%" PRId64, limit);
    return -EDQUOT;
}

int quota_take(struct quota *quota, struct user *user, enum resource resource, int64_t amount,
               struct error *error)
{
    int64_t own_limit = quota->limits.per_user[resource], limit = quota->limits.all[resource];
    bool past_own = amount > own_limit - user->used[resource];
    if (past_own || amount > limit - quota->used[resource]) {
        quota->refusals[resource]++;
        return past_own ? refuse(resource, "per_user.", own_limit, user->used[resource], error)
                        : refuse(resource, "", limit, quota->used[resource], error);
    }
    bool takes_descriptor =
        resource == RESOURCE_CLIENTS || resource == RESOURCE_BUFFERS || resource == RESOURCE_PLANS;
    const int64_t *used = quota->used;
    if (takes_descriptor &&
        used[RESOURCE_CLIENTS] + used[RESOURCE_BUFFERS] + used[RESOURCE_PLANS] >= quota->most_descriptors) {
        quota->refusals[resource]++;
        return error_set(error, -EDQUOT,
                         "this would pass the daemon's limit on open files (RLIMIT_NOFILE), which "
                         "leaves room for %" PRId64 " clients, buffers and plans",
                         quota->most_descriptors);
    }
    quota_give(quota, user, resource, -amount);
    return 0;
}

void quota_give(struct quota *quota, struct user *user, enum resource resource, int64_t amount)
{
    user->used[resource] -= amount;
    quota->used[resource] -= amount;
}

int quota_take_sized(struct quota *quota, struct user *user, enum resource counted, enum resource sized,
                     int64_t bytes, struct error *error)
{
    if (quota_take(quota, user, counted, 1, error) < 0)
        return -EDQUOT;
    if (quota_take(quota, user, sized, bytes, error) == 0)
        return 0;
    quota_give(quota, user, counted, 1);
    return -EDQUOT;
}
