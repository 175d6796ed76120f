#include "base/id_map.h"

#include <errno.h>
#include <search.h>
#include <stddef.h>

static int compare(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

int id_map_add(struct id_map *map, uint64_t *id)
{
    uint64_t **node = tsearch(id, &map->root, compare);
    if (!node)
        return -ENOMEM;
    return *node == id ? 0 : -EEXIST;
}

void id_map_remove(struct id_map *map, uint64_t id)
{
    tdelete(&id, &map->root, compare);
}

uint64_t *id_map_find(const struct id_map *map, uint64_t id)
{
    uint64_t **node = tfind(&id, &map->root, compare);
    return node ? *node : NULL;
}

uint64_t *id_map_any(const struct id_map *map)
{
    return map->root ? *(uint64_t **)map->root : NULL;
}
