#include "daemon/worker/memories.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"

/* By then, staging has cost about as much as pinning will. */
#define USES_WORTH_PINNING 128

/* Unpinning stalls copies, as does unmapping a GPU's memory, so it waits this long for a moment with no
 * shards. */
#define LONGEST_POSTPONEMENT_NS SECOND_NS
#define POSTPONEMENT_STEP_US 2000

struct held_memory {
    uint64_t id;
    struct memory memory;
    struct list chore;
    int64_t quick_uses;
    int64_t dropped_ns; /* or 0 */
};

static void unpin(struct hub *hub, struct held_memory *held)
{
    while (held->memory.device_state) {
        bool can_wait = hub->held > 0 && clock_now_ns() - held->dropped_ns < LONGEST_POSTPONEMENT_NS;
        hub_unlock(hub);
        if (can_wait)
            usleep(POSTPONEMENT_STEP_US);
        else if (held->memory.is_on_gpu)
            hub->ops->unimport(&held->memory);
        else
            hub->ops->unpin_part(&held->memory);
        hub_lock(hub);
    }
}

/* The last to unmap a buffer frees its pages, at a tenth of a second a gigabyte. */
static void destroy(struct held_memory *held)
{
    if (held->memory.fd >= 0)
        close(held->memory.fd);
    if (!held->memory.is_on_gpu)
        munmap(held->memory.data, (size_t)held->memory.bytes);
    free(held);
}

static void pin_or_let_go(struct helper *helper, struct list *chore)
{
    struct hub *hub = helper->hub;
    struct held_memory *held = CONTAINER_OF(chore, struct held_memory, chore);
    if (held->dropped_ns) {
        unpin(hub, held);
        hub_unlock(hub);
        destroy(held);
    } else {
        hub_unlock(hub);
        hub->ops->pin(&held->memory);
    }
    hub_lock(hub);
}

void memories_start(struct memories *memories, struct hub *hub)
{
    helper_start(&memories->helper, hub, "memory", pin_or_let_go);
}

void memories_stop(struct memories *memories)
{
    for (uint64_t *id; (id = id_map_any(&memories->map));)
        memories_drop(memories, *id);
    helper_stop(&memories->helper);
}

/* The daemon says how much to map, since the file may have grown past what it counted. */
static bool map_memfd(struct memory *memory, int fd)
{
    memory->data = mmap(NULL, (size_t)memory->bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory->data == MAP_FAILED)
        return false;
    /* Clients' samples have no place in our core dumps. */
    madvise(memory->data, (size_t)memory->bytes, MADV_DONTDUMP);
    return true;
}

void memories_add(struct memories *memories, uint64_t id, int fd, struct worker_memory about)
{
    struct held_memory *held = malloc(sizeof *held);
    if (!held)
        return;
    *held = (struct held_memory){.id = id,
                                 .memory = {.bytes = about.bytes, .is_on_gpu = about.is_on_gpu, .fd = -1}};
    list_init(&held->chore);
    if (about.is_on_gpu)
        held->memory.fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (about.is_on_gpu ? held->memory.fd < 0 : !map_memfd(&held->memory, fd))
        free(held);
    else if (id_map_add(&memories->map, &held->id) < 0)
        destroy(held);
}

int memories_import(const struct hub *hub, struct memory *memory, struct error *error)
{
    if (!memory_awaits_import(memory))
        return 0;
    if (hub->ops->import(memory, error) < 0)
        return error->code;
    close(memory->fd);
    memory->fd = -1;
    return 0;
}

struct memory *memories_find(const struct memories *memories, uint64_t id)
{
    uint64_t *found = id_map_find(&memories->map, id);
    return found ? &CONTAINER_OF(found, struct held_memory, id)->memory : NULL;
}

void memories_drop(struct memories *memories, uint64_t id)
{
    struct memory *memory = memories_find(memories, id);
    if (!memory)
        return;
    struct held_memory *held = CONTAINER_OF(memory, struct held_memory, memory);
    id_map_remove(&memories->map, id);
    hub_lock(memories->helper.hub);
    held->dropped_ns = clock_now_ns();
    helper_add(&memories->helper, &held->chore, false);
    hub_unlock(memories->helper.hub);
}

void memories_count_quick_use(struct memories *memories, struct memory *memory)
{
    struct held_memory *held = CONTAINER_OF(memory, struct held_memory, memory);
    if (++held->quick_uses == USES_WORTH_PINNING && !memory->is_on_gpu && memories->helper.hub->ops->pin)
        helper_add(&memories->helper, &held->chore, true);
}
