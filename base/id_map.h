/* Objects found by a 64-bit id, through libc's balanced tree. */
#pragma once

#include <stdint.h>

/* Start with {0}. An entry is a pointer to the `uint64_t id` inside an object; CONTAINER_OF gives the object.
 */
struct id_map {
    void *root;
};

/* 0, -EEXIST or -ENOMEM. */
int id_map_add(struct id_map *map, uint64_t *id);
void id_map_remove(struct id_map *map, uint64_t id);

/* Both return NULL if there is no such entry. */
uint64_t *id_map_find(const struct id_map *map, uint64_t id);
uint64_t *id_map_any(const struct id_map *map);
